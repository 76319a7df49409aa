"""Batch jobs on plain files, which one bash command does as well as a script."""

from collections import Counter
from random import Random

from ptc.compare.bundled.base import BundledTask, csv_rows, require_same
from ptc.compare.scripted import Steps, View
from ptc.compare.task import Outcome, require_said

_SERVICES = ("auth", "billing", "cart", "mail", "search", "upload")
_STATUSES = (200, 200, 200, 200, 201, 301, 404, 500, 503)
_CITIES = ("Kraków", "Lagos", "Lima", "Portland, OR", "São Paulo", "Washington, DC")


class Logs(BundledTask):
    name = "logs"
    prompt = (
        "Each line of logs/*.log is `TIME SERVICE STATUS MILLISECONDS`. Write errors.csv, with the header "
        "service,errors and each service's number of lines with a 5xx status. Answer with the total."
    )

    def generate(self, random: Random) -> None:
        self.errors: Counter[str] = Counter()
        for host in range(200):
            lines = []
            for minute in range(40):
                service, status = random.choice(_SERVICES), random.choice(_STATUSES)
                self.errors[service] += status >= 500
                lines.append(f"2026-03-01T09:{minute:02}:00Z {service} {status} {random.randint(3, 900)}\n")
            self.files[f"logs/host-{host:03}.log"] = "".join(lines)

    def check(self, outcome: Outcome) -> None:
        expected = [(service, str(count)) for service, count in self.errors.items()]
        require_same("errors.csv", csv_rows(outcome, "errors.csv", "service,errors"), expected)
        require_said(outcome.answer, str(self.errors.total()))
        self.require_files(outcome)

    script = r"""from collections import Counter
matches = await tools.grep(r"^\S+ \S+ 5\d\d ", "logs")
errors = Counter(match["text"].split()[1] for match in matches)
await tools.write("errors.csv", "service,errors\n" + "".join(f"{s},{n}\n" for s, n in errors.items()))
print(errors.total(), "errors")"""

    @staticmethod
    def native(view: View) -> Steps:
        command = """awk '$3 ~ /^5/ { n[$2]++; total++ }
END { print "service,errors" > "errors.csv"; for (s in n) print s "," n[s] > "errors.csv"
print total, "errors" }' logs/*.log"""
        (total,) = yield [view.sh(command)]
        return total


class Dedupe(BundledTask):
    name = "dedupe"
    prompt = (
        "contacts/*.csv have the columns email,city,updated. Merge them into merged.csv with one row for "
        "each email, ignoring case: the latest updated, with the email in lower case. Say how many rows."
    )

    def generate(self, random: Random) -> None:
        self.latest: dict[str, tuple[str, ...]] = {}
        exports = [["email,city,updated\n"] for _ in range(40)]
        for minute in range(1200):
            email, city = f"user{random.randrange(500)}@example.com", random.choice(_CITIES)
            updated = f"2026-03-01T{minute // 60:02}:{minute % 60:02}"
            self.latest[email] = email, city, updated
            random.choice(exports).append(f'{random.choice([email, email.upper()])},"{city}",{updated}\n')
        self.files = {f"contacts/export-{i:02}.csv": "".join(rows) for i, rows in enumerate(exports)}

    def check(self, outcome: Outcome) -> None:
        rows = csv_rows(outcome, "merged.csv", "email,city,updated")
        require_same("merged.csv", rows, self.latest.values())
        require_said(outcome.answer, str(len(self.latest)))
        self.require_files(outcome)

    script = """\
import csv, glob
rows = [row for path in glob.glob("contacts/*.csv") for row in csv.DictReader(open(path, encoding="utf-8"))]
latest = {row["email"].lower(): row for row in sorted(rows, key=lambda row: row["updated"])}
with open("merged.csv", "w", newline="", encoding="utf-8") as file:
    writer = csv.DictWriter(file, ["email", "city", "updated"])
    writer.writeheader()
    writer.writerows(row | {"email": email} for email, row in latest.items())
print(len(latest), "rows")"""

    @staticmethod
    def native(view: View) -> Steps:
        (count,) = yield [view.sh(f"python3 <<'END'\n{Dedupe.script}\nEND")]
        return count


class Rename(BundledTask):
    name = "rename"
    prompt = (
        "Rename the function fetch_user to load_user everywhere under src/, leaving fetch_users alone. "
        "Say how many files changed."
    )

    def generate(self, random: Random) -> None:
        self.renamed: dict[str, str] = {}
        for number in range(120):
            path, is_user = f"src/area_{number % 8}/view_{number:03}.py", random.random() < 0.6
            text = (
                "from store import {0}, fetch_users\n\n\ndef show(key):\n    return {0}(key), fetch_users()\n"
            )
            self.files[path] = text.format("fetch_user" if is_user else "fetch_team")
            if is_user:
                self.renamed[path] = text.format("load_user")

    def check(self, outcome: Outcome) -> None:
        self.require_files(outcome, self.renamed)
        require_said(outcome.answer, str(len(self.renamed)))

    script = r"""import re
paths = {match["path"] for match in await tools.grep(r"\bfetch_user\b", "src")}
for path in paths:
    await tools.write(path, re.sub(r"\bfetch_user\b", "load_user", await tools.read(path)))
print(len(paths), "files changed")"""

    @staticmethod
    def native(view: View) -> Steps:
        command = r"""files=$(grep -rlw fetch_user src)
sed -i 's/\bfetch_user\b/load_user/g' $files && echo $(echo "$files" | wc -l) files changed"""
        (count,) = yield [view.sh(command)]
        return count
