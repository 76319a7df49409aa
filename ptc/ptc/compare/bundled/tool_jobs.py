"""Tasks that need tools which bash can't reach.

The native solutions make all independent calls in one request, and filter what comes back without a slip.
"""

import json
import re
from random import Random
from typing import Literal, TypedDict

from ptc.compare.bundled.base import BundledTask, csv_rows, require_named, require_same
from ptc.compare.scripted import Steps, View, run_code
from ptc.compare.task import Outcome, require, require_said
from ptc_runtime.errors import ToolError
from ptc_runtime.models.scripted import call
from ptc_runtime.tool import tool
from ptc_runtime.toolset import Supplied


class Customer(TypedDict):
    id: str
    plan: Literal["free", "team", "enterprise"]
    country: str


class Invoice(TypedDict):
    customer: str
    cents: int
    status: Literal["paid", "open", "overdue"]


class Ticket(TypedDict):
    id: str
    priority: Literal["low", "normal", "urgent"]
    subject: str


class TicketPage(TypedDict):
    tickets: list[Ticket]
    next: str | None


class Tracking(TypedDict):
    carrier: str
    last_scan: str
    days_late: int


class Join(BundledTask):
    name = "join"
    prompt = "Which customers on the enterprise plan have an overdue invoice? Give their ids, and no others."

    def generate(self, random: Random) -> None:
        self.customers = [
            Customer(id=f"C{1000 + n}", plan=random.choice(("free", "team", "enterprise")), country="NZ")
            for n in range(100)
        ]
        self.invoices = [
            Invoice(
                customer=random.choice(self.customers)["id"],
                cents=random.randrange(100_000),
                status="overdue" if n % 10 == 0 else random.choice(("paid", "open")),
            )
            for n in range(300)
        ]
        next(c for c in self.customers if c["id"] == self.invoices[0]["customer"])["plan"] = "enterprise"

    def tools(self) -> list[Supplied]:
        @tool(read_only=True)
        def list_customers() -> list[Customer]:
            """Every customer."""
            return self.customers

        @tool(read_only=True)
        def list_invoices() -> list[Invoice]:
            """Every invoice."""
            return self.invoices

        return [list_customers, list_invoices]

    def check(self, outcome: Outcome) -> None:
        plans = {customer["id"]: customer["plan"] for customer in self.customers}
        owing = {invoice["customer"] for invoice in self.invoices if invoice["status"] == "overdue"}
        require_named(
            outcome.answer, r"C\d{4}", sorted(each for each in owing if plans[each] == "enterprise")
        )

    script = """\
owing = {i["customer"] for i in await tools.list_invoices() if i["status"] == "overdue"}
print(*(c["id"] for c in await tools.list_customers() if c["plan"] == "enterprise" and c["id"] in owing))"""

    @staticmethod
    def native(view: View) -> Steps:
        customers, invoices = map(json.loads, (yield [call("list_customers"), call("list_invoices")]))
        owing = {invoice["customer"] for invoice in invoices if invoice["status"] == "overdue"}
        return " ".join(c["id"] for c in customers if c["plan"] == "enterprise" and c["id"] in owing)


class Pages(BundledTask):
    name = "pages"
    prompt = "Go through all the support tickets. Give the ids of the urgent ones, and no others."

    def generate(self, random: Random) -> None:
        urgent = random.sample(range(240), 9)
        self.urgent = [f"T{5000 + n}" for n in urgent]
        subjects = ("Can't sign in", "Export is slow", "Wrong address on the invoice", "Add a seat")
        tickets = [
            Ticket(
                id=f"T{5000 + n}",
                priority="urgent" if n in urgent else random.choice(("low", "normal")),
                subject=random.choice(subjects),
            )
            for n in range(240)
        ]
        cursors = [None, *(random.randbytes(4).hex() for _ in range(11)), None]
        self.pages = {
            cursors[n]: TicketPage(tickets=tickets[n * 20 : n * 20 + 20], next=cursors[n + 1])
            for n in range(12)
        }

    def tools(self) -> list[Supplied]:
        @tool(read_only=True)
        def list_tickets(cursor: str | None = None) -> TicketPage:
            """One page of tickets. Pass its `next` as `cursor` for the page after it."""
            if (cursor or None) not in self.pages:
                raise ToolError("There is no such cursor")
            return self.pages[cursor or None]

        return [list_tickets]

    def check(self, outcome: Outcome) -> None:
        require_named(outcome.answer, r"T\d{4}", self.urgent)

    script = """\
pages = [await tools.list_tickets()]
while cursor := pages[-1]["next"]:
    pages.append(await tools.list_tickets(cursor))
print(*(t["id"] for page in pages for t in page["tickets"] if t["priority"] == "urgent"))"""

    @staticmethod
    def native(view: View) -> Steps:
        pages = [json.loads((yield [call("list_tickets")])[0])]
        while cursor := pages[-1]["next"]:
            pages.append(json.loads((yield [call("list_tickets", cursor=cursor)])[0]))
        return " ".join(t["id"] for page in pages for t in page["tickets"] if t["priority"] == "urgent")


class Parcels(BundledTask):
    name = "parcels"
    prompt = (
        'Each of orders/*.json has an "order" and a "parcel". Track every parcel, and write late.csv with '
        "the header order,days_late for those over 2 days late. Say how many there are."
    )

    def generate(self, random: Random) -> None:
        self.tracking: dict[str, Tracking] = {}
        self.late: list[tuple[str, str]] = []
        late = random.sample(range(300), random.randint(15, 30))
        for n, code in enumerate(random.sample(range(10**7, 10**8), 300)):
            order, parcel = f"A{1000 + n}", f"P{code}"
            days = random.randint(3, 9) if n in late else random.choice((0, 0, 0, 1, 2))
            scan = f"2026-03-{random.randint(1, 28):02} {random.choice(('depot', 'van', 'door'))}"
            carrier = random.choice(("air", "rail", "road"))
            self.tracking[parcel] = Tracking(carrier=carrier, last_scan=scan, days_late=days)
            self.late += [(order, str(days))] * (n in late)
            content = {"order": order, "parcel": parcel, "cents": random.randrange(500, 20_000)}
            self.files[f"orders/{order}.json"] = json.dumps(content) + "\n"

    def tools(self) -> list[Supplied]:
        @tool(read_only=True)
        def track(parcel: str) -> Tracking:
            """Ask the carrier where a parcel is."""
            if parcel not in self.tracking:
                raise ToolError("There is no such parcel")
            return self.tracking[parcel]

        return [track]

    def check(self, outcome: Outcome) -> None:
        require_same("late.csv", csv_rows(outcome, "late.csv", "order,days_late"), self.late)
        require_said(outcome.answer, str(len(self.late)))
        self.require_files(outcome)

    script = r"""import asyncio, json
paths = await tools.glob("orders/*.json")
orders = [json.loads(await tools.read(path)) for path in paths]
scans = await asyncio.gather(*(tools.track(o["parcel"]) for o in orders))
late = [f"{order['order']},{scan['days_late']}\n"
        for order, scan in zip(orders, scans) if scan["days_late"] > 2]
await tools.write("late.csv", "order,days_late\n" + "".join(late))
print(len(late), "parcels are late")"""

    @staticmethod
    def native(view: View) -> Steps:
        (listing,) = yield [view.sh("""awk -F'"' '{ print $4, $8 }' orders/*.json""")]
        orders = dict(line.split() for line in listing.splitlines())
        tracked = yield [call("track", parcel=parcel) for parcel in orders.values()]
        days = {order: json.loads(text)["days_late"] for order, text in zip(orders, tracked, strict=True)}
        late = [f"{order},{count}\n" for order, count in days.items() if count > 2]
        table = "order,days_late\n" + "".join(late)
        yield [
            view.either(call("write", path="late.csv", content=table), f"cat > late.csv <<'END'\n{table}END")
        ]
        return f"{len(late)} parcels are late"


class FanOut(BundledTask):
    name = "fan-out"
    prompt = (
        "Have one subagent for each file in reviews/ judge whether the reviewer wants a refund. "
        "Give the names of the files where they do, and no others."
    )
    needs = ("subagent",)
    question = "Does the writer of {} want a refund? Answer yes or no."

    def generate(self, random: Random) -> None:
        names = [f"review-{n:02}.txt" for n in range(12)]
        self.unhappy = random.sample(names, 4)
        for name in names:
            endings = ("I'd buy it again.", "It does the job.", "No complaints so far.")
            if name in self.unhappy:
                endings = ("I want my money back.", "Please refund me.", "Take it away and refund it.")
            thing = random.choice(("kettle", "lamp", "toaster"))
            self.files[f"reviews/{name}"] = f"I have had the {thing} for a month. {random.choice(endings)}\n"

    def check(self, outcome: Outcome) -> None:
        require_named(outcome.answer, r"review-\d\d", [name.removesuffix(".txt") for name in self.unhappy])
        require(outcome.subagents >= len(self.files), f"{outcome.subagents} subagents ran, not one a file")

    script = f"""\
import asyncio
paths = await tools.glob("reviews/*")
answers = await asyncio.gather(*(tools.subagent({question!r}.format(path)) for path in paths))
print(*(path for path, answer in zip(paths, answers) if answer.lower().startswith("yes")))"""

    @classmethod
    def solve(cls, view: View) -> Steps:
        if not (path := re.search(r"reviews/\S+\.txt", view.prompt)):
            return (yield from super().solve(view))
        if "run_code" in view.offered:
            (review,) = yield run_code(f"await tools.read({path[0]!r})")
        else:
            (review,) = yield [view.either(call("read", path=path[0]), f"cat {path[0]}")]
        return "yes" if re.search("refund|money back", review) else "no"

    @staticmethod
    def native(view: View) -> Steps:
        (listing,) = yield [view.either(call("glob", pattern="reviews/*"), "ls reviews/*")]
        paths = listing.split()
        answers = yield [call("subagent", prompt=FanOut.question.format(path)) for path in paths]
        return " ".join(path for path, answer in zip(paths, answers, strict=True) if answer == "yes")
