"""Reads dxrun's result files, and turns them into a report."""

from dxreport.comparison import Comparison, compare
from dxreport.notebook import Result, load
from dxreport.pooling import Pool, pool
from dxreport.result import ResultError, Table

__all__ = ["Comparison", "Pool", "Result", "ResultError", "Table", "compare", "load", "pool"]
