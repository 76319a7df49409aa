import importlib
import importlib.resources
import importlib.util
import inspect
import pickle
import pkgutil
import runpy
import sys
import zipfile
from pathlib import Path

for name, source in {
    "helpers.py": "class Point:\n    x = 1\n",
    "shop/__init__.py": "from .prices import PRICE\n",
    "shop/prices.py": "# coding: latin-1\nPRICE = 3\n",
    "shop/table.csv": "a,b\n",
    "plain/inner.py": "NAME = __name__\n",
    "lib/extra.py": "print('loading', __name__)\n",
    "broken.py": "def (:\n",
}.items():
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(source)
importlib.invalidate_caches()

helpers, shop = importlib.import_module("helpers"), importlib.import_module("shop")
print(shop.PRICE, importlib.import_module("plain.inner").NAME, Path(helpers.__file__).name)
print(pickle.loads(pickle.dumps(helpers.Point())).x, inspect.getsource(helpers.Point))
print(
    importlib.resources.files("shop").joinpath("table.csv").read_text(), pkgutil.get_data("shop", "table.csv")
)
print([module.name for module in pkgutil.iter_modules(shop.__path__)])
sys.path.insert(0, "lib")
importlib.import_module("extra")
Path("helpers.py").write_text("VERSION = 2\n")
print(importlib.reload(helpers).VERSION)
spec = importlib.util.spec_from_file_location("by_path", "lib/extra.py")
spec.loader.exec_module(importlib.util.module_from_spec(spec))
runpy.run_path("lib/extra.py", run_name="as_script")
with zipfile.ZipFile("bundle.zip", "w") as bundle:
    bundle.writestr("zipped.py", "WHERE = 'zip'\n")
sys.path.append("bundle.zip")
print(importlib.import_module("zipped").WHERE)
Path("bundle.zip").unlink()
for name in ("broken", "absent_module"):
    try:
        importlib.import_module(name)
    except (SyntaxError, ImportError) as error:
        print(type(error).__name__, error)
