"""Quality flags, with links to their slices."""

from collections.abc import Sequence

import streamlit as st

from cartcore.quality.flags import Flag, slice_ranges, slice_runs
from cartcore.ui.shell import state
from cartcore.ui.text import plain

_MOST_LINKS = 8


def flagged_slices(flags: Sequence[Flag]) -> set[int]:
    return {index for flag in flags for index in flag.slice_indices}


def show_flags(flags: Sequence[Flag], *, expanded: bool = True, page: str | None = None) -> None:
    """The links move this page's viewer, or open the viewer of another `page`."""
    if not flags:
        st.caption(":material/check_circle: No quality flags. Still, look through the outlines.")
        return
    title = f"{len(flags)} {'thing' if len(flags) == 1 else 'things'} to check"
    with st.expander(f":orange[**{title}**]", expanded=expanded, icon=":material/flag:"):
        for number, flag in enumerate(flags):
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.markdown(plain(flag.message), width="content")
                for run in slice_runs(flag.slices)[:_MOST_LINKS]:
                    middle = run[len(run) // 2] - 1
                    pressed = st.button(
                        f"{'Slice' if len(run) == 1 else 'Slices'} {slice_ranges(run)}",
                        key=f"flag_{number}_{run[0]}",
                        size="small",
                        on_click=state.go_to_slice,
                        args=(middle,),
                    )
                    if pressed and page:
                        state.go_to_slice(middle, page)
