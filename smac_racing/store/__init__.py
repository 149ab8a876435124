"""A job's output folder."""

from smac_racing.store.documents import JOB
from smac_racing.store.folder import Store
from smac_racing.store.journal import Record

__all__ = ["JOB", "Record", "Store"]
