"""What `serve --pause` and `serve --unpause` show."""

import time
from typing import NoReturn

from wslddp import pairs
from wslddp.cli.screen import Screen, usage
from wslddp.findings import Problem
from wslddp.lending import pause, serve_lock
from wslddp.text import listed, time_of_day


def take_back(screen: Screen, duration: str) -> NoReturn:
    with usage():
        seconds = pause.parse_duration(duration)
    if not pairs.load().borrowers:
        raise Problem("bad-usage", reason="this PC is lent to no one, so there is nothing to pause.")
    pause.begin(seconds)
    screen.fields["paused_until"] = until = time.time() + seconds
    screen.progress("Ending what runs here for others...")
    if borrowers := sorted({record.borrower for record in pause.clear_the_pc()}):
        screen.say(f"The job of {listed(borrowers)} has left this PC.")
    screen.say(f"This PC is yours until {time_of_day(until)}. `wslddp serve --unpause` lends it again sooner.")
    screen.finish([])


def lend_again(screen: Screen) -> NoReturn:
    was_paused = pause.seconds_left()
    pause.end()
    screen.fields["paused_until"] = None
    news = "The pause is over" if was_paused else "This PC was not paused"
    screen.say(f"{news}. It is lent." if serve_lock.is_serving() else f"{news}. `wslddp serve` lends it.")
    screen.finish([])
