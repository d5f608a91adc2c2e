"""The package as a script meets it: its names, its examples, and what importing it does."""

import doctest
import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cartcore
from cartcore.io.dicom.writer import dicom_zip
from cartcore.segmentation import Cartilage

PACKAGE = Path(cartcore.__file__).parent
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
    if ">>> " in path.read_text("utf-8")
)
DOCUMENTED = (
    "batch:Job",
    "batch:read_cohort",
    "batch:run_cohort",
    "io.exports:image_nifti_bytes",
    "io.labels:load_labels",
    "measure.agreement:agreement_table",
    "measure.agreement:compare",
    "measure.change:measure_change",
    "measure.contrast:marrow_ratio",
    "measure.morphometry:measure_morphometry",
    "report.html:render_report",
)


@pytest.fixture(scope="module")
def examples(knee):
    """What the package's docstring says that its examples use."""
    study = cartcore.segment(knee.series, "unet")
    names = {"series": knee.series, "truth": knee.truth, "study": study, "Cartilage": Cartilage}
    return names | {"cartcore": cartcore, "np": np, "Path": Path}, dicom_zip(knee.series)


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_examples_run(module, examples, tmp_path, monkeypatch):
    names, scan = examples
    monkeypatch.chdir(tmp_path)
    Path("knee.zip").write_bytes(scan)
    failed, tried = doctest.testmod(importlib.import_module(module), extraglobs=names)
    assert tried and not failed


def test_every_public_function_has_an_example():
    lacking = [name for name in cartcore.__all__ if ">>> " not in getattr(cartcore, name).__doc__]
    assert lacking == ["InputError"]


@pytest.mark.parametrize("path", DOCUMENTED)
def test_names_that_the_manual_has_shown_stay_at_their_paths(path):
    module, name = path.split(":")
    assert callable(getattr(importlib.import_module(f"cartcore.{module}"), name))


def test_neither_importing_nor_loading_changes_the_hosts_warnings_or_logs():
    script = """
import logging, warnings, cartcore, cartcore.io.exports.dicom_seg, cartcore.resources
[getattr(cartcore, name) for name in cartcore.__all__]
def check():
    assert not logging.getLogger("pydicom").disabled
    with warnings.catch_warnings(record=True) as caught:
        for library in ("pydicom", "highdicom", "PIL", "openpyxl"):
            warnings.warn_explicit("Heard", UserWarning, "x.py", 1, f"{library}.x")
    assert len(caught) == 4
check()
cartcore.open_input(cartcore.resources.SAMPLE_SCAN)
check()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_segment_takes_a_side_a_reference_and_a_shape_model(knee, tmp_path):
    shapes = tmp_path / "shapes.npz"
    shapes.write_bytes((PACKAGE / "methods" / "cheong" / "shape_model.npz").read_bytes())
    reference = 9 * knee.truth.mask(Cartilage.TIBIAL)
    study = cartcore.segment(
        knee.series, "asm", side="left", reference=reference, mapping="9=tibial", shape_model=shapes
    )
    assert study.side == "left"
    assert "the header says right" in study.series.notes[-1]
    assert study.results["asm"].shape_model_hash
    assert list(study.comparisons()[0].parts) == ["tibial"]
    with pytest.raises(cartcore.InputError, match="left or right"):
        cartcore.segment(knee.series, side="both")
