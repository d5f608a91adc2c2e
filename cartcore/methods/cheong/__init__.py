"""The click-driven methods for tibial cartilage of Cheong, Suter and Cicuttini (2005)."""

CITATION = (
    "Cheong J, Suter D, Cicuttini F. Development of semi-automatic segmentation methods for "
    "measuring tibial cartilage volume. 2005."
)
