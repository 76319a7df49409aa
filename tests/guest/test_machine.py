import pytest

import ptc


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("str(Path.home()), str(Path('~/a').expanduser())", ("/home/sandbox", "/home/sandbox/a")),
        ("expanduser(b'~/a'), expanduser('~sandbox/')", (b"/home/sandbox/a", "/home/sandbox/")),
        ("[expanduser(path) for path in ('~root/a', 'a/~', '')]", ["~root/a", "a/~", ""]),
        ("os.environ['HOME'] = '/mine/'\nexpanduser('~/a')", "/mine/a"),
        ("os.uname().nodename, platform.node(), socket.gethostname()", ("sandbox",) * 3),
    ],
)
def test_the_user_and_the_host_are_the_sandboxs_own(backend, code, value):
    with ptc.Sandbox(backend=backend) as box:
        result = box.run(
            f"import os, platform, socket\nfrom os.path import expanduser\nfrom pathlib import Path\n{code}"
        )
    assert (result.value, result.error) == (value, None)
