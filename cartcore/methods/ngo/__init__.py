"""The three methods of Ngo's thesis (2011), and the seven trainers that it compares."""
