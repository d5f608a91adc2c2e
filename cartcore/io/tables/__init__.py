"""Tables of areas and manifests, as people save them; and tables out, as CSV and xlsx."""
