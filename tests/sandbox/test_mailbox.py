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


def test_a_closed_channel_neither_hears_nor_answers_the_next_worker():
    mailbox, (ours, theirs) = Mailbox.over(None), socket.socketpair()
    old = Channel(ours, mailbox)
    old._came_by_mail = True
    old.close()
    theirs.close()
    old.patience._incoming.listen()
    assert not mailbox.to_host.post(b"turn", lambda _: pytest.fail("it waits"))
    ticket = mailbox.to_worker.listen()
    with pytest.raises(Stopped):
        old.send([b"answer"])
    assert mailbox.to_worker.look(ticket) == b""


def test_a_new_worker_finds_nobody_listening_from_before():
    mailbox, (ours, theirs) = Mailbox.over(None), socket.socketpair()
    for slot in mailbox:
        slot.listen()
    with ours, theirs:
        Channel(ours, mailbox)
    assert not any(slot.post(b"frame", lambda _: pytest.fail("it waits")) for slot in mailbox)
