"""A paragraph of methods for a paper, saying what was done to this knee and citing its sources."""

from dataclasses import dataclass

from cartcore import __version__
from cartcore.methods.registry import find_method, title_of
from cartcore.parameters import Region
from cartcore.quality.flags import listed
from cartcore.study import TRACING, Study
from cartcore.study.requests import Request

_SOURCES = {
    "billot": "Billot B, et al. SynthSeg: segmentation of brain MRI scans of any contrast and "
    "resolution without retraining. Medical Image Analysis 2023;86:102789.",
    "eckstein": "Eckstein F, et al. Proposal for a nomenclature for magnetic resonance imaging "
    "based measures of articular cartilage in osteoarthritis. Osteoarthritis and Cartilage "
    "2006;14:974–983.",
    "wirth": "Wirth W, Eckstein F. A technique for regional analysis of femorotibial cartilage "
    "thickness based on quantitative magnetic resonance imaging. IEEE Transactions on Medical "
    "Imaging 2008;27:737–744.",
    "bland": "Bland JM, Altman DG. Statistical methods for assessing agreement between two methods "
    "of clinical measurement. The Lancet 1986;327:307–310.",
    "shrout": "Shrout PE, Fleiss JL. Intraclass correlations: uses in assessing rater reliability. "
    "Psychological Bulletin 1979;86:420–428.",
    "lin": "Lin LI. A concordance correlation coefficient to evaluate reproducibility. Biometrics "
    "1989;45:255–268.",
}
_REGIONS = {
    Region.BAND: "a band along the located joint surfaces",
    Region.BOX: "upright rectangles over the located joint surfaces",
}


@dataclass(frozen=True)
class MethodsText:
    """`sources` are in the order of their numbers in the paragraph."""

    paragraph: str
    sources: list[str]


def dependence_note(study: Study) -> str:
    """Which results learnt from the reference that they are scored against, if any did."""
    taught = [name for name, each in study.results.items() if each.parameters.get("uses_reference")]
    if not taught:
        return ""
    return (
        f"The classifier of {listed(map(title_of, taught))} was trained on the reference, so "
        "agreement with that reference is not an independent score."
    )


def _how_they_ran(study: Study) -> list[str]:
    """Each method's region, what it rests on, and all that the user changed or gave it."""
    searched: dict[Region, list[str]] = {}
    sentences = []
    for name, result in study.results.items():
        method = find_method(name)
        if not (method.is_network or method.clicks):
            searched.setdefault(result.region, []).append(method.title)
        stored = f"{method.title} is as version {result.version} made it."
        sentences.append(method.account if result.version == __version__ else stored)
        given = Request.from_record(name, result.record()).parameters.departures()
        given += ["the user's own shape model"] * bool(result.shape_model_hash)
        for what, slices in (
            ("clicks", study.edits.clicks(name)),
            ("start contours", study.edits.start_contours(name)),
        ):
            given += [f"the user's {what} on {len(slices)} of the slices"] * bool(slices)
        sentences += [f"{method.title} was run with {listed(given)}."] if given else []
    regions = [f"{listed(titles)} searched {_REGIONS[kind]}." for kind, titles in searched.items()]
    return list(filter(None, [*regions, *sentences, dependence_note(study)]))


def methods_text(study: Study, *, agreement: bool, morphometry: bool) -> MethodsText:
    sources: dict[str, int] = {}

    def cite(source: str) -> str:
        return f" [{sources.setdefault(source, len(sources) + 1)}]" if source else ""

    image = "A simulated sagittal knee MRI" if study.series.simulated else "A sagittal knee MRI"
    versions = sorted({result.version for result in study.results.values()} or {__version__})
    sentences = [f"{image} was analysed with CartCore {' and '.join(versions)}."]
    if study.results:
        tuned = ", and fine-tuned on the user's own images" if study.model else ""
        locator = f"a U-Net trained on simulated images{cite(_SOURCES['billot'])}{tuned}"
        methods = map(find_method, study.results)
        *others, last = (method.phrase + cite(method.citation) for method in methods)
        used = f"{', by '.join(others)} and by {last}" if others else last
        sentences.append(f"The bones were located by {locator}. Cartilage was segmented by {used}.")
        sentences += _how_they_ran(study)
    for target in (*study.results, TRACING):
        if slices := study.edits.slices(target).values():
            done = (
                "Cartilage was traced" if target == TRACING else f"{title_of(target)} was corrected"
            )
            drawn = sum(bool(marks.drawn) for marks in slices)
            filled = sum(bool(marks.filled) for marks in slices)
            sentences.append(
                f"{done} by hand on {drawn} of {study.series.grid.shape[0]} slices"
                + (f", and filled in by interpolation on {filled}." if filled else ".")
            )
    sentences.append("Volume is the sum of the slices' areas times the distance between slices.")
    if morphometry:
        sentences.append(
            "Thickness was measured in three dimensions, and is reported in the standard "
            f"nomenclature{cite(_SOURCES['eckstein'])} for plates and "
            f"subregions{cite(_SOURCES['wirth'])}."
        )
    if agreement:
        sentences.append(
            "Agreement of areas was assessed by least-squares regression, limits of agreement"
            f"{cite(_SOURCES['bland'])}, ICC(2,1){cite(_SOURCES['shrout'])} and the concordance "
            f"correlation coefficient{cite(_SOURCES['lin'])}, with confidence intervals from a "
            "block jackknife over neighbouring slices."
        )
    return MethodsText(" ".join(sentences), list(sources))
