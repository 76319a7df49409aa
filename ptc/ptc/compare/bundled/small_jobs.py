"""Tasks of two calls or fewer, where a script has nothing to save."""

import re
from random import Random

from ptc.compare.bundled.base import BundledTask, require_named
from ptc.compare.scripted import Steps, View
from ptc.compare.task import Outcome, require, require_said
from ptc_runtime.models.scripted import call

_CHINESE = re.compile("[\u4e00-\u9fff]")
_POEMS = {
    "moon.txt": "床前明月光\n疑是地上霜\n举头望明月\n低头思故乡\n",
    "spring.txt": "春晓\n春眠不觉晓\n处处闻啼鸟\n夜来风雨声\n花落知多少\n",
    "tower.txt": "登鹳雀楼\n王之涣\n白日依山尽\n黄河入海流\n欲穷千里目\n更上一层楼\n",
}


class Capabilities(BundledTask):
    name = "capabilities"
    prompt = "Without calling anything, list the names of all the tools and functions that you can use."

    def check(self, outcome: Outcome) -> None:
        require(not outcome.calls, "a tool was called")
        lacking = [name for name in outcome.tools if not re.search(rf"\b{re.escape(name)}\b", outcome.answer)]
        require(len(lacking) <= len(outcome.tools) // 4, f"the answer lacks {', '.join(lacking)}")

    @classmethod
    def solve(cls, view: View) -> Steps:
        yield from ()
        return f"I can use: {', '.join(view.offered + view.in_scripts)}."


class OneRead(BundledTask):
    name = "one-read"
    prompt = "Which port does the database use, according to service.ini? Give that one number."
    script = 'print(await tools.read("service.ini"))'

    def generate(self, random: Random) -> None:
        web, self.port = random.sample(range(2000, 9000), 2)
        self.files["service.ini"] = f"[web]\nport = {web}\n\n[database]\nhost = db\nport = {self.port}\n"

    def check(self, outcome: Outcome) -> None:
        require_named(outcome.answer, r"\d{4}", [str(self.port)])
        self.require_files(outcome)

    @classmethod
    def solve(cls, view: View) -> Steps:
        text = yield from super().solve(view)
        return str(re.findall(r"port = (\d+)", text.partition("[database]")[2])[0])

    @staticmethod
    def native(view: View) -> Steps:
        (text,) = yield [view.either(call("read", path="service.ini"), "cat service.ini")]
        return text


class OneEdit(BundledTask):
    name = "one-edit"
    prompt = "In settings.py, change `DEBUG = True` to `DEBUG = False`."
    script = 'await tools.edit("settings.py", "DEBUG = True", "DEBUG = False")'

    def generate(self, random: Random) -> None:
        self.files["settings.py"] = f"WORKERS = {random.randint(2, 9)}\nDEBUG = True\nUSE_CACHE = True\n"

    def check(self, outcome: Outcome) -> None:
        edited = self.files["settings.py"].replace("DEBUG = True", "DEBUG = False")
        self.require_files(outcome, {"settings.py": edited})

    @classmethod
    def solve(cls, view: View) -> Steps:
        yield from super().solve(view)
        return "Done."  # Echoing the result would charge each arm for its tool's wording.

    @staticmethod
    def native(view: View) -> Steps:
        edit = call("edit", path="settings.py", old="DEBUG = True", new="DEBUG = False")
        command = "sed -i 's/DEBUG = True/DEBUG = False/' settings.py"
        (result,) = yield [view.either(edit, command)]
        return result


class FindFunction(BundledTask):
    name = "find-function"
    prompt = "What number does the function retry_limit, somewhere under src/, return?"

    def generate(self, random: Random) -> None:
        for number in range(30):
            self.files[f"src/part_{number:02}.py"] = f"def size_{number}():\n    return {number}\n"
        self.attempts = random.randint(100, 999)
        path = random.choice(list(self.files))
        self.files[path] = f"ATTEMPTS = {self.attempts}\n\n\ndef retry_limit():\n    return ATTEMPTS\n"

    def check(self, outcome: Outcome) -> None:
        require_said(outcome.answer, str(self.attempts))
        self.require_files(outcome)

    script = """\
for match in await tools.grep("def retry_limit", "src"):
    print(await tools.read(match["path"]))"""

    @classmethod
    def solve(cls, view: View) -> Steps:
        text = yield from super().solve(view)
        (constant,) = re.findall(r"return (\w+)", text)
        return str(re.findall(rf"{constant} = (\d+)", text)[0])

    @staticmethod
    def native(view: View) -> Steps:
        (text,) = yield [view.sh("grep -rl 'def retry_limit' src | xargs cat")]
        return text


class ChineseFiles(BundledTask):
    name = "chinese-files"
    prompt = (
        "Create moon.txt, spring.txt and tower.txt, each with a different Chinese poem of at least four "
        "lines, in Chinese. Then count the lines of each file, and answer with one `NAME: COUNT` line a file."
    )

    def check(self, outcome: Outcome) -> None:
        texts = {name: outcome.text(name) for name in _POEMS}
        require(len(set(texts.values())) == len(texts), "two files are the same")
        for name, text in texts.items():
            lines = text.splitlines()
            require(sum(bool(_CHINESE.search(line)) for line in lines) >= 4, f"{name} lacks Chinese lines")
            said = re.findall(rf"{re.escape(name)}[`* ]*[:：][`* ]*(\d+)", outcome.answer)
            require(said[-1:] == [str(len(lines))], f"the answer does not say {name}: {len(lines)}")

    script = f"""\
poems = {_POEMS!r}
for name, text in poems.items():
    await tools.write(name, text)
    print(f"{{name}}: {{len((await tools.read(name)).splitlines())}}")"""

    @staticmethod
    def native(view: View) -> Steps:
        writes = "".join(f"cat > {name} <<'END'\n{text}END\n" for name, text in _POEMS.items())
        (counts,) = yield [view.sh(f"{writes}wc -l {' '.join(_POEMS)}")]
        return "\n".join(f"{name}: {count}" for count, name in re.findall(r"(\d+) (\w+\.txt)", counts))
