"""DICOM images, from single files to the stacks of a study."""
