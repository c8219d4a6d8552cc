"""Reads dxrun's result files, and turns them into a report."""

from dxreport.result import Result, ResultError, Table, load

__all__ = ["Result", "ResultError", "Table", "load"]
