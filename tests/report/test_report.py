import json
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from plotly.offline import get_plotlyjs

from cartcore import __version__
from cartcore.errors import InputError
from cartcore.report.html import render_report
from cartcore.segmentation import Cartilage
from cartcore.study import TRACING
from tests.boxes import box_labels, result


def own_markup(study):
    return render_report(study).replace(get_plotlyjs(), "")


def text_of(study):
    return " ".join(unescape(re.sub("<[^>]*>", " ", own_markup(study))).split())


def test_a_report_holds_automatic_and_corrected_results_flags_and_methods(new_study):
    study = new_study("bssm", simulated=True)
    study.set_reference(result())
    for index, plane in enumerate(box_labels()[10:20], 10):
        study.edit_slice("bssm", index, np.where(plane == 6, 0, plane))
    text = text_of(study)
    for expected in (
        "Simulated knee.",
        f"CartCore {__version__}",
        "BSSM automatic 10,560 5,280 2,250 18,090",
        "BSSM, corrected corrected 10,560 5,280 0 15,840",
        "BSSM found no patellar cartilage. It may be worn away, or missed. Slices 11–20.",
        "BSSM patellar 1.000 0.0 0.00 0.00 +0.0 0.0 30",
        "BSSM, corrected patellar 0.000 100.0 – – −100.0 100.0 30",
        "measurement accuracy",
        "Measured on BSSM, corrected",
        "BSSM was corrected by hand on 10 of 30 slices.",
        "(BSSM) [2]",
        "University of Tasmania",
        "Search region: band",
    ):
        assert expected in text


def test_a_report_names_nobody_and_needs_no_other_file(new_study):
    study = new_study("bssm", "unet", description="DOE^JANETTE", notes=("doe_janette.zip",))
    markup = own_markup(study)
    assert not re.search("doe.janette|simulated knee", markup, re.IGNORECASE)
    assert {address[:5] for address in re.findall('src="([^"]*)"', markup)} == {"data:"}
    assert "compared with U-Net" in markup
    figures = [json.loads(unescape(each)) for each in re.findall('data-figure="([^"]*)"', markup)]
    assert [trace["name"] for trace in figures[0]["data"]] == ["BSSM", "U-Net"]


def test_a_tracing_alone_is_reported_on_its_slices(new_study):
    study = new_study()
    study.edit_slice(TRACING, 12, box_labels()[12])
    text = text_of(study)
    assert "traced by hand on 1 of 30 slices" in text
    assert re.findall(r"Slice \d+", text) == ["Slice 13"]
    assert "Agreement" not in text


def test_a_table_of_areas_serves_as_the_reference(new_study):
    study = new_study("bssm")
    study.set_reference(
        pd.DataFrame({"slice": [5, 6], "cartilage": Cartilage.TIBIAL, "area_mm2": 100.0})
    )
    assert "BSSM tibial – – – – −20.0 20.0 2" in text_of(study)


def test_nothing_to_report_is_refused(new_study):
    with pytest.raises(InputError, match="Run a method"):
        render_report(new_study())


def test_the_methods_paragraph_says_how_each_method_ran(new_study):
    study = new_study("bssm-published", "acmm")
    study.set_reference(result())
    assert "not an independent score" not in text_of(study)
    study.run("nncm", {"uses_reference": True, "threshold": 0.6})
    text = text_of(study)
    for expected in (
        "(BSSM) in the published preset",
        "BSSM as published searched upright rectangles",
        "ACMM and NNCM searched a band",
        "it starts from BSSM's outline",
        "output threshold 0.6 probability",
    ):
        assert expected in text
    assert text.count("The classifier of NNCM was trained on the reference") == 2
