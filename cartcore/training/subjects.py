"""Whose knee each training example is, so that nobody is both trained on and scored."""

import re
from collections.abc import Sequence
from pathlib import PurePath

_WORD = re.compile(r"[^\W_]+")
_SAYS_NOTHING_OF_WHO = re.compile(
    r"""(?<![^\W_])(
        (ses|session|visit|run|echo|month|year|week)[-_ ]?\d+ | (v|m|tp|fu)\d{1,2} | \d+(m|mo|y)
        | baseline | bl | follow[-_ ]?up\d* | fu | pre | post | rescan | retest
        | (19|20)\d\d-?[01]\d-?[0-3]\d | left | right | l | r
        | dess | t1 | t2 | t1rho | pd | fs | tse | sag
        | segmentations? | labels?(tr|ts)? | masks? | seg | gt
        | nii | gz | nrrd | nhdr | mha | mhd | zip
    )(?![^\W_])""",
    re.VERBOSE,
)


def subjects_of(paths: Sequence[PurePath]) -> list[str]:
    """A name for the person of each label map, from its path within the folder of examples.

    Words for visits, sides and sequences are left out, and so are the opening words that all
    paths share. The subject is what comes next, up to its first number or the end of that folder's
    or file's name. In doubt two people pass for one, which costs no score its honesty.
    """
    words = [_words(path) for path in paths]
    while words and all(len(own) > 1 and own[0] == words[0][0] for own in words):
        words = [own[1:] for own in words]
    subjects = []
    for own in words:
        name = [word for part, word in own if part == own[0][0]]
        numbered = (at for at, word in enumerate(name) if any(map(str.isdigit, word)))
        subjects.append("-".join(name[: next(numbered, len(name)) + 1]))
    return subjects


def _words(path: PurePath) -> list[tuple[int, str]]:
    """Each telling word, with the place of its folder or file counted from the end."""
    found = [
        (place - len(path.parts), word)
        for place, part in enumerate(path.parts)
        for word in _WORD.findall(_SAYS_NOTHING_OF_WHO.sub(" ", part.casefold()))
    ]
    return found or [(-1, path.name.casefold().partition(".")[0])]
