import zipfile

import pytest


@pytest.fixture(scope="session")
def make_wheel(tmp_path_factory):
    """Writes a wheel whose bytes depend on its files alone, so that the cache serves later runs."""

    def make(name, files, tag="py3-none-any"):
        info = f"{name}-1.0.dist-info"
        files = {
            **files,
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        path = tmp_path_factory.mktemp("wheel") / f"{name}-1.0-{tag}.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            for member, text in files.items():
                wheel.writestr(zipfile.ZipInfo(member), text)
        return str(path)

    return make
