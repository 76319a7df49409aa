"""Measures how well and how fast skills are found.

    python benchmarks/retrieval.py recall FOLDER [--split test] [--hybrid]
    python benchmarks/retrieval.py speed FOLDER [--skills 5000] [--hybrid]

FOLDER holds ToolE as `tools.json` (name, description) and `queries.jsonl` (query, tools, kind, split).
Each tool is written out as a skill and searched as `ptc skills search` does. Tune on `dev` only.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from ptc_runtime.settings import Settings, Skills
from ptc_runtime.skills.library import Library


def write_skills(workspace: Path, tools: list[dict[str, str]]) -> None:
    for number, tool in enumerate(tools):
        folder = workspace / ".ptc" / "skills" / str(number)
        folder.mkdir(parents=True)
        fields = "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in tool.items())
        (folder / "SKILL.md").write_text(f"---\n{fields}---\nBody\n", encoding="utf-8")


def searcher(workspace: Path, hybrid: bool):
    mode = "hybrid" if hybrid else "keyword"
    library = Library(workspace, Settings(skills=Skills(discovery=mode)))
    index = library.index(library.scan().offered)

    def search(query: str) -> set[str]:
        matches = index.search(query, 5)
        if matches.method != mode:
            sys.exit(matches.note)
        return {skill.summary.name for skill, _ in matches.skills}

    return search


def recall(workspace: Path, tools: list, queries: list, args: argparse.Namespace) -> None:
    write_skills(workspace, tools)
    search = searcher(workspace, args.hybrid)
    shares = defaultdict(list)
    for query in queries:
        shares[query["kind"]].append(len(search(query["query"]) & set(query["tools"])) / len(query["tools"]))
    shares["all"] = [share for kind in shares.values() for share in kind]
    for kind, values in shares.items():
        print(f"{args.split} {kind}: recall@5 {statistics.mean(values):.3f} over {len(values)} queries")


def speed(workspace: Path, tools: list, queries: list, args: argparse.Namespace) -> None:
    def command_ms() -> float:
        command = [sys.executable, "-m", "ptc", "skills", "search", queries[0]["query"]]
        started = time.perf_counter()
        subprocess.run(command, cwd=workspace, check=True, capture_output=True)
        return (time.perf_counter() - started) * 1000

    empty = min(command_ms() for _ in range(5))
    pick = random.Random(0).choice
    pairs = [(pick(tools), pick(tools)) for _ in range(args.skills)]
    library = [
        {"name": f"{one['name']}-{number}", "description": f"{one['description']} {other['description']}"}
        for number, (one, other) in enumerate(pairs)
    ]
    write_skills(workspace, library)
    first, unchanged = command_ms(), min(command_ms() for _ in range(5))
    print(f"command: {empty:.0f} ms with no skills, {first:.0f} ms first, {unchanged:.0f} ms unchanged")

    search = searcher(workspace, args.hybrid)
    search("wait for the index")
    times = []
    for query in queries[::6]:
        started = time.perf_counter()
        search(query["query"])
        times.append((time.perf_counter() - started) * 1000)
    slow = statistics.quantiles(times, n=20)[-1]
    print(f"search: median {statistics.median(times):.1f} ms, 95th percentile {slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["recall", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", choices=["dev", "test"], default="dev")
    parser.add_argument("--hybrid", action="store_true")
    parser.add_argument("--skills", type=int, default=5000)
    args = parser.parse_args()
    tools = json.loads((args.folder / "tools.json").read_bytes())
    queries = map(json.loads, (args.folder / "queries.jsonl").read_bytes().splitlines())
    with tempfile.TemporaryDirectory() as scratch:
        # The user's own skills stay out of it, and the downloaded model stays where it is.
        os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
        os.environ["HOME"] = os.environ["PTC_HOME"] = f"{scratch}/home"
        workspace = Path(scratch, "workspace")
        workspace.mkdir()
        measure = recall if args.measure == "recall" else speed
        measure(workspace, tools, [query for query in queries if query["split"] == args.split], args)


if __name__ == "__main__":
    main()
