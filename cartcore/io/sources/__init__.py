"""Files, zips and uploads: finding them, their limits, decoding them safely, and writing."""
