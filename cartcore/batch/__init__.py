"""Many knees on local processes or a cluster, with one table of their results."""

from cartcore.batch.cohort import Status, run_cohort
from cartcore.batch.table import read_cohort
from cartcore.job import Job

__all__ = ["Job", "Status", "read_cohort", "run_cohort"]
