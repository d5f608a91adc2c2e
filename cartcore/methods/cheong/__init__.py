"""The click-driven methods for tibial cartilage of Cheong, Suter and Cicuttini (2005)."""
