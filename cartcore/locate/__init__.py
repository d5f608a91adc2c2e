"""Running the network: from a series to its anatomy."""
