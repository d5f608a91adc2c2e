"""The CartCore dashboard: `cartcore app`, or `streamlit run app.py`."""

from cartcore.ui.shell.navigation import show_navigation

show_navigation().run()
