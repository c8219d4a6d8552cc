"""The result that users get. Unlike the one that the report is made from, it can show itself."""

from os import PathLike
from pathlib import Path

from dxreport import result


class Result(result.Result):
    """Everything in a result file but the inputs, which are read on demand."""

    def report(
        self,
        out: str | PathLike[str],
        figures: str | PathLike[str] | None = None,
        tables: str | PathLike[str] | None = None,
        force: bool = False,
    ) -> Path:
        """Writes the page, and into the folders given, the figures and tables for a paper."""
        from dxreport.cli import write_report  # Matplotlib takes a second to load

        first, second = (None if folder is None else Path(folder) for folder in (figures, tables))
        write_report([self], Path(out), first, second, force=force)
        return Path(out)

    def _repr_html_(self) -> str:
        from dxreport.page import render_tables

        return render_tables(self)


def load(path: str | PathLike[str]) -> Result:
    """Reads a result file. Raises ResultError, naming the file, where that is not possible."""
    return Result(**vars(result.load(path)))
