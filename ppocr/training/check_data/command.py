"""check-data: takes a dry run of training, and writes a page about the data."""

from __future__ import annotations

import argparse
import contextlib
import json
import logging
import os
import sys
from pathlib import Path
from typing import TextIO

from ..config.reader import ArgsParser
from ..config.validation import read_command_line
from ..errors import Refusal, describe, exit_code_of, message_for
from ..options import Options
from ..runtime.files import require_writable
from .log_capture import collected_warnings
from .report import Report

logger = logging.getLogger("ppocr")

# In a folder of its own, because a run that starts clears the half-written files out of save_model_dir.
DEFAULT_PAGE = Path("check_data", "report.html")


def check_data() -> int:
    parser = ArgsParser(description="Check a recipe and its data without training.", allow_abbrev=False)
    parser.add_argument("--html", type=Path, help=f"the page to write (default: {DEFAULT_PAGE} in save_model_dir)")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON, and all else on stderr")
    json_output = _take_stdout() if "--json" in sys.argv else None
    try:
        report = _check(parser)
    except Exception as error:
        report = Report(exit_code_of(error), message_for(error), is_judged=False)
    _conclude(report)
    if json_output:
        with json_output:
            json_output.write(json.dumps(report.as_data(), indent=1) + "\n")
    return report.exit_code


def _take_stdout() -> TextIO:
    """Sends whatever else is printed to stderr, be it by a host's code or by a native library."""
    sys.stdout.flush()
    kept = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return kept


def _check(parser: argparse.ArgumentParser) -> Report:
    with collected_warnings() as warnings:
        try:
            args, draft, options = read_command_line(parser)
        except Refusal as refusal:
            return Report(refusal.exit_code, str(refusal), warnings=warnings)
        # Paddle is imported only now, so that --help and a mistake in the config are answered at once.
        from .checks import run_checks

        page = _page_path(args.html, options)
        with contextlib.ExitStack() as closing:
            report = run_checks(draft, args.opt, closing)
            report.warnings = warnings
            _write_page(page, args.config, report)
        return report


def _page_path(asked: Path | None, options: Options) -> Path:
    """Refuses now, rather than after decoding every image."""
    from ..reporting.html import require_page

    page = asked or Path(options.checkpoint.save_model_dir) / DEFAULT_PAGE
    require_page(page, "--html")
    require_writable(page.parent, "--html" if asked else "Global.save_model_dir (or --html, for the page)")
    return page


def _write_page(page: Path, config_path: str, report: Report) -> None:
    from .page import write_report

    try:
        write_report(page, config_path, report)
        report.page = page
    except Exception as error:  # the verdict stands without it
        logger.warning("The page %s could not be written. %s", page, describe(error))


def _conclude(report: Report) -> None:
    for inspection in report.inspections:
        for gap in dict.fromkeys(inspection.gaps):
            if gap != report.obstacle:
                logger.warning("%s was not fully checked: %s", inspection.mode, gap)
        for cause, finding in {**inspection.failures, **inspection.doubts, **inspection.duplicates}.items():
            logger.warning("%s: %s", inspection.mode, finding.summary(cause))
    for inspection in report.inspections:
        if inspection.dataset.is_read:
            counts = f"{inspection.usable:,} of {inspection.dataset.audit.labels.count:,}"
            logger.info("%s: %s samples are usable after decoding.", inspection.mode, counts)
    for sentence in report.forecast.sentences() if report.forecast else ():
        logger.info(sentence)
    if report.device_problem:
        message = "This machine lacks the recipe's device, so memory and time were not measured. %s"
        logger.warning(message, report.device_problem)
    if report.page:
        logger.info("The full report is %s", report.page.absolute())
    if report.obstacle:
        logger.error("%s %s", report.verdict, report.obstacle)
    else:
        logger.info(report.verdict)
