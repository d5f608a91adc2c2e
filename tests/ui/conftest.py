from tests.report.conftest import new_study

__all__ = ["new_study"]
