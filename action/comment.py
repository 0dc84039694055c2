"""Posts the gate's summary on the pull request, or updates the comment that holds its last one."""
import hashlib
import itertools
import json
import os
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

ISSUES = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/issues"
COMMENTS = f"{ISSUES}/{os.environ['PULL_REQUEST']}/comments"
JOB = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format(**os.environ)
# Each gate of a repository, and each leg of a matrix, has a comment of its own.
KEY = hashlib.sha256(os.environ["GATE_KEY"].encode()).hexdigest()[:16]
MARKER = f"<!-- paddlebench {KEY} -->\n"
PAGE_SIZE = 100
MAX_CHARACTERS = 65_000  # GitHub refuses more than 65,536.


def call(method: str, url: str, text: str | None = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}",
               "Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    data = None if text is None else json.dumps({"body": text}).encode()
    with urlopen(Request(url, data, headers, method=method), timeout=30) as response:
        return json.load(response)


def find_own_comment() -> int | None:
    for page in itertools.count(1):
        comments = call("GET", f"{COMMENTS}?per_page={PAGE_SIZE}&page={page}")
        for comment in comments:
            if comment["body"].startswith(MARKER):
                return int(comment["id"])
        if len(comments) < PAGE_SIZE:
            break
    return None


def main() -> None:
    text = MARKER + Path(os.environ["SUMMARY"]).read_text(encoding="utf-8", errors="replace")
    text = f"{text[:MAX_CHARACTERS]}\n\n[The job]({JOB}) has the whole summary and the log.\n"
    try:
        if (comment := find_own_comment()) is None:
            call("POST", COMMENTS, text)
        else:
            call("PATCH", f"{ISSUES}/comments/{comment}", text)
    except OSError as error:
        # The token of a pull request from a fork is read-only.
        print(f"::warning::paddlebench cannot comment ({error}). See the job's summary.")


if __name__ == "__main__":
    main()
