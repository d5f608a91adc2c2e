"""Where to look for cartilage, from the bones alone."""

from cartcore.anatomy.regions.band_and_box import search_region
from cartcore.anatomy.regions.search import SearchRegion
from cartcore.anatomy.regions.surface import JointSurface, joint_surfaces

__all__ = ["JointSurface", "SearchRegion", "joint_surfaces", "search_region"]
