import os
import random
import socket
import threading

import pytest

import ptc
from ptc_sandbox.channel import Channel
from ptc_sandbox.mailbox import Mailbox
from ptc_sandbox.messages import Stopped

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the mailbox is for x86-64")


def test_a_letter_is_taken_or_refused_but_never_both():
    slot, taken, done = Mailbox.over(None).to_host, [], threading.Event()

    def read():
        chance = random.Random(1)
        while not done.is_set():
            ticket = slot.listen()
            os.sched_yield()
            if chance.random() < 0.5 and (letter := slot.look(ticket)):
                taken.append(letter)
            slot.stop_listening(ticket)

    reader = threading.Thread(target=read)
    reader.start()
    posted, number = [], 0
    while len(posted) < 20:
        number += 1
        if slot.post(letter := b"%d" % number, lambda _: os.sched_yield()):
            posted.append(letter)
    done.set()
    reader.join()
    assert taken == posted


def test_a_worker_that_dies_while_listening_is_a_crash():
    mailbox, (ours, theirs) = Mailbox.over(None), socket.socketpair()
    channel = Channel(ours, mailbox)
    channel._came_by_mail = True
    mailbox.to_worker.listen()
    theirs.close()
    with ours, pytest.raises(Stopped, match="died"):
        channel.send([b"answer"])


def test_values_of_every_size_keep_their_order_with_output(backend):
    def echo(data: bytes) -> bytes:
        return data

    code = """
import random
random.seed(3)
for n in range(1500):
    data = random.randbytes(random.choice([0, 50, 50, 50, 16_100 + n % 200, 70_000]))
    if n % 7 == 0:
        print(n)
    assert await tools.echo(data) == data
"""
    with ptc.Sandbox([echo], backend=backend) as box:
        result = box.run(code)
    assert (result.error, result.call_count) == (None, 1500)
    assert result.stdout.split() == [str(n) for n in range(0, 1500, 7)]
