"""The three methods of Ngo's thesis (2011), and the seven trainers that it compares."""

CITATION = (
    "Ngo QL. Image processing on medical application: automatic methods to calculate the area of "
    "an articular cartilage on a magnetic resonance image. Master of Engineering thesis, "
    "University of Tasmania, 2011."
)
