from .api import export as export
from .api import load as load
from .api import save_study as save_study
from .api import segment as segment
from .errors import InputError as InputError
from .io.images import to_nibabel as to_nibabel
from .io.images import to_sitk as to_sitk
from .io.labels import load_labels as load_labels
from .io.labels.references import load_reference as load_reference
from .io.scans import open_input as open_input
from .measure.agreement import compare as compare
from .measure.change import measure_change as measure_change
from .measure.morphometry import measure_morphometry as measure_morphometry
from .report.html import render_report as render_report
from .study import Study as Study
from .study.archive import open_study as open_study

__version__: str
