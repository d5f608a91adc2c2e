import csv
import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cartcore.errors import InputError
from cartcore.io.labels.references import load_reference
from cartcore.io.tables.areas import read_area_table
from cartcore.io.tables.manifests import ManifestRow, read_manifest
from cartcore.io.tables.writing import csv_bytes, xlsx_bytes
from cartcore.series import Side

AREAS = [[1, "femoral", 12.5], [1, "tibial", 1003.25], [2, "femoral", 0.0]]
CLEAN = "slice,cartilage,area_mm2\n1,femoral,12.5\n1,tibial,1003.25\n2,femoral,0\n"


def areas(content, name="areas.csv"):
    content = content.encode() if isinstance(content, str) else content
    return read_area_table((name, content)).to_numpy().tolist()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace("area_mm2", "Area (mm²)").encode("cp1252"),
        CLEAN.upper().replace(",", " , "),
        "Knee study, reader A\n\n"
        + CLEAN.replace("\n", "\n,,\n")
        + "Total,,1015.75\nDrawn twice\n",
        "sep=;\n" + CLEAN.replace(",", ";").replace("12.5", "12,5").replace("1003.25", "1.003,25"),
        CLEAN.replace("1003.25", '"1,003.25"').replace("12.5", "12.5 mm²") + "3,femoral,NA\n",
        "Slice No.,Femoral (mm^2),Tibial cartilage mm2,Comment\n1,12.5,1003.25,ok\n2,0,,\n",
        "slice,femoral_cm2,tibial_cm2\n1,0.125,10.0325\n2,0\n",
        "method,slice,cartilage,pixels,area_mm2\nbssm,1,femoral,1,1\nreference,1,femoral,9,12.5\n"
        "reference,1,tibial,9,1003.25\nreference,2,femoral,0,0\n",
    ],
)
def test_a_table_of_areas_as_people_save_it(content):
    assert areas(content) == [[*row[:2], pytest.approx(row[2])] for row in AREAS]


def test_a_workbook_with_a_title_and_another_sheet():
    rows = [
        ["Areas"],
        [],
        [None, "Slice", "Cartilage", "Area mm2"],
        *([None, *row] for row in AREAS),
    ]
    assert areas(workbook([["notes"]], rows), "areas.xlsx") == AREAS
    with pytest.raises(InputError, match="2 sheets"):
        areas(workbook(rows, rows), "areas.xlsx")


def test_the_manual_column_is_the_reference_and_pixels_are_whole():
    table = load_reference(("a.csv", b"slice;bssm_px;manual_px\n1;5;3.740\n2;6;980\n"), None)
    assert table.to_dict("list") == {
        "slice": [1, 2],
        "cartilage": ["total"] * 2,
        "pixels": [3740, 980],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("slice;area_mm2\n1;1,234\n", "Line 2.*'1,234'.*decimal mark or a thousands"),
        ("slice;area_mm2\n1;1,5\n2;2.5\n3;3,5\n", "Line 3.*'2.5'.*same decimal mark"),
        ("slice,area_mm2\n1,12,5\n", "Line 2.*more values"),
        ("slice,area\n1,12\n", "in which unit"),
        ("slice,a_px,b_px\n1,1,2\n", "several columns of areas"),
        ("method,slice,pixels\nbssm,1,2\nacmm,1,3\n", r"several methods \(acmm, bssm\)"),
        ("slice,cartilage,pixels\n1,medial tibial,3\n", "Line 2.*'medial tibial'"),
        ("slice,pixels\n1,3\n1,4\n", "Line 3.*repeats slice 1"),
        ("slice,pixels\n1.5,3\n", "Line 2.*'1.5' as its slice"),
        ("slice,pixels\n1,-3\n", "Line 2.*'-3' as an area"),
        ('slice,pixels,note\n1,3,"open\n2,4,\n3,5,\n', "quote"),
        ("slice,pixels\n", "no rows"),
        ("1,3\n2,4\n", "no header row"),
        ("", "no header row"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        areas(content)


def test_a_manifest_keeps_ids_as_text_and_finds_paths_from_its_own_folder(tmp_path):
    text = "Cohort\nSubject ID;Visit;SIDE;Path;Reference\n"
    text += "007;00;L;scans\\Müller.zip;\n;;;;\nNA;1.10;;/data/b;b.nii\n"
    (tmp_path / "knees.csv").write_bytes(text.encode("cp1252"))
    assert read_manifest(tmp_path / "knees.csv") == [
        ManifestRow("007", "00", Side.LEFT, tmp_path / "scans/Müller.zip", None),
        ManifestRow("NA", "1.10", None, tmp_path / "/data/b", tmp_path / "b.nii"),
    ]


def test_a_manifest_in_a_workbook_reads_numbers_and_dates_as_shown(tmp_path):
    rows = [
        ["subject", "visit", "path"],
        [9000099, datetime.datetime(2020, 3, 1), "a"],
        [7, 0, "b"],
    ]
    (tmp_path / "knees.xlsx").write_bytes(workbook(rows))
    knees = read_manifest(tmp_path / "knees.xlsx")
    assert [(knee.subject, knee.visit) for knee in knees] == [("9000099", "2020-03-01"), ("7", "0")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,side,path\na,1,x\n", "Line 2.*side '1'"),
        ("subject,side,path\na,l,x\na,Left,y\n", "Line 3.*same subject, visit and side as line 2"),
        ("subject,path\na,\n", "Line 2.*no path"),
        ("subject,folder,file\na,x,y\n", "'folder' and 'file'"),
        ("subject,visit\na,1\n", "no header row with the columns"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "knees.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_manifest(tmp_path / "knees.csv")


def test_text_stays_text_and_numbers_stay_numbers():
    texts = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =2", "#N/A", "007", 'a,"b"\nc']
    values = [-1.5, 0.1 + 0.2, np.nan, 4, 5, 6, 7, 8]
    table = pd.DataFrame({"=name": texts, "value": values})

    rows = list(csv.reader(io.StringIO(csv_bytes(table).decode())))
    assert [row[0] for row in rows] == ["'=name", *(f"'{text}" for text in texts[:5]), *texts[5:]]
    assert [row[1] for row in rows[1:4]] == ["-1.5", "0.3", ""]

    sheet = openpyxl.load_workbook(io.BytesIO(xlsx_bytes({"a/b": table})))["a b"]
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (t, "s") for t in ["=name", *texts]
    ]
    assert [cell.value for cell in sheet["B"][1:4]] == [-1.5, 0.3, None]
