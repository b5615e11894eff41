"""What one server allows. The environment overrides each limit: EVOLOOM_JOB_SECONDS, and so on."""

import os
from pathlib import Path

from platformdirs import user_state_path


def _limit(name: str, default: int) -> int:
    return int(os.environ.get(f"EVOLOOM_{name}", default))


OPEN_PAGES = _limit("OPEN_PAGES", 200)
QUEUED_JOBS = _limit("QUEUED_JOBS", 100)
WORKERS = _limit("WORKERS", max(1, (os.cpu_count() or 2) // 2))
JOB_THREADS = _limit("JOB_THREADS", max(1, (os.cpu_count() or 2) // WORKERS))
JOB_SECONDS = _limit("JOB_SECONDS", 1800)
JOB_MEGABYTES = _limit("JOB_MEGABYTES", 2000)
GRACE_SECONDS = _limit("GRACE_SECONDS", 60)  # that long work outlives its page, for a reload
CACHE_MEGABYTES = _limit("CACHE_MEGABYTES", 75)
PAGE_MEGABYTES = _limit("PAGE_MEGABYTES", 150)  # that all open pages hold
UPLOAD_MEGABYTES = _limit("UPLOAD_MEGABYTES", 100)
VISITOR_MEGABYTES = _limit("VISITOR_MEGABYTES", 300)
STORE_MEGABYTES = _limit("STORE_MEGABYTES", 5000)
UPLOAD_DAYS = _limit("UPLOAD_DAYS", 14)
SWEEP_RUNS = _limit("SWEEP_RUNS", 1000)
WARM_UP = _limit("WARM_UP", 1)  # 0 compiles each page only when it is first opened


def state_folder() -> Path:
    """Where the server keeps uploads and what else must outlive it."""
    return Path(os.environ.get("EVOLOOM_STATE") or user_state_path("evoloom"))
