"""Setup as the user meets it: the questions, the plan, the restart, and what to type next."""

import re
import sys
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import typer
from msgspec.structs import replace as replace_fields

from wslddp.cli import plans
from wslddp.cli.screen import FAILED, RESTART_NEEDED, Screen
from wslddp.findings import Finding, Problem, has_error
from wslddp.linux import facts as linux_facts
from wslddp.linux import runner
from wslddp.settings import Settings, parse_peers
from wslddp.setup import plan as planner
from wslddp.setup.plan import Plan
from wslddp.setup.reading import opened
from wslddp.setup.state import State, observe_rest
from wslddp.text import listed
from wslddp.transport.pc import Pc, on_windows


@dataclass
class Dialogue:
    screen: Screen
    wishes: dict[str, Any]  # settings from the command line
    yes: bool
    dry_run: bool
    restart: bool

    @property
    def _at_terminal(self) -> bool:
        return not self.yes and not self.screen.json and bool(sys.stdin) and sys.stdin.isatty()

    def run(self, pc: Pc) -> NoReturn:
        """Each turn of the loop is one start of WSL: the present one, the mode asked for, and NAT if that failed."""
        typed_mode = "mode" in self.wishes
        while True:
            self.screen.progress("Reading this PC...")
            with opened(pc, self.wishes.get("peers"), lock=not self.dry_run) as (pc, state):
                plan, findings = self._reconcile(pc, state, typed_mode)
            status = FAILED if has_error(findings) else RESTART_NEEDED
            if not (plan.restart and pc.windows and self._wants_restart()):
                self._say_next(state, plan, findings)
                self.screen.finish(findings, status if plan.restart else None)
            self.screen.say("Restarting WSL." if on_windows() else "WSL stops now. Open it and run `wslddp setup`.")
            if not on_windows():  # this ends our own process, so everything is said first
                self.screen.conclude(findings, status)
            pc.windows.run(["wsl.exe", "--shutdown"])
            if not on_windows():
                raise typer.Exit(status)
            self.wishes, typed_mode = {}, False
            self.screen.say()

    def _reconcile(self, pc: Pc, state: State, typed_mode: bool) -> tuple[Plan, list[Finding]]:
        """The plan that is left afterwards, and all findings."""
        screen = self.screen
        state = self._ask_for_peers(pc, state)
        settings = replace_fields(state.settings, **self.wishes)
        state = self._install_programs(pc, state, settings, typed_mode)
        plan = planner.for_setup(state, settings, typed_mode=typed_mode)
        screen.fields |= plans.fields(state, plan)
        plans.show_target(screen, state, plan)
        plans.show_changes(screen, state, plan.changes)
        screen.findings(plan.findings)
        if self.dry_run:
            screen.fields["changes"] = plans.rows(plan.changes)
            screen.say()
            screen.say("Nothing was changed (--dry-run)." if plan.changes else "Nothing to change.")
            screen.finish(plan.findings)
        if not plan.changes or plan.target is None:
            screen.say()
            screen.say("Nothing to change.")
            return plan, plan.findings
        screen.fields["changes"] = screen.fields["changes"] or plans.rows(plan.changes)
        plans.require_consent(screen, self.yes)
        left = planner.for_setup(plans.carry_out(screen, pc, state, plan), plan.target.settings)
        planner.require_done(left)
        screen.say("Done. `wslddp undo` takes it all back.")
        return left, plan.findings

    def _ask_for_peers(self, pc: Pc, state: State) -> State:
        if "peers" in self.wishes or state.settings.peers or state.journal or not self._at_terminal:
            return state
        self.screen.say(f"This PC is {state.name}. `hostname` prints the name of another one.")
        while True:
            answer = self.screen.ask("Which other PCs take part? (names or addresses; Enter for none)")
            try:
                self.wishes["peers"] = parse_peers(re.findall(r"[^,\s]+", answer))
            except ValueError as error:
                self.screen.say(str(error))
            else:
                self.screen.say()
                return observe_rest(pc, state, self.wishes["peers"]) if answer else state

    def _install_programs(self, pc: Pc, state: State, settings: Settings, typed_mode: bool) -> State:
        if not (missing := planner.programs_to_install(state, settings, typed_mode)):
            return state
        packages = list(missing.values())
        command = f"sudo apt-get install {' '.join(packages)}"
        question = f"Linux lacks {listed(missing)}. Run `{command}`? Undo does not remove packages."
        if self.dry_run or not (self.yes or self.screen.confirm(question)):
            raise Problem("program-missing", programs=listed(missing), install=f"Run `{command}`.")
        pc.linux.require_root()
        self.screen.say(f"Installing {listed(packages)}.")
        runner.install(pc.linux, packages)
        return replace(state, linux=linux_facts.read(pc))

    def _wants_restart(self) -> bool:
        return self.restart or (self._at_terminal and self.screen.confirm("Restart WSL now? That ends every distro."))

    def _say_next(self, state: State, plan: Plan, findings: list[Finding]) -> None:
        screen, target = self.screen, plan.target
        screen.say()
        if has_error(findings) or target is None or plan.lan is None:
            screen.say("Jobs will not work until the error above is mended.")
            return
        if plan.restart:
            screen.say("Next, restart WSL, which ends every distro:")
            screen.verbatim("wsl.exe --shutdown", 4)
            screen.say("Then open the distro again, and finish with:")
            screen.verbatim("wslddp setup", 4)
            return
        ports = "".join(f" --port {port}" for port in target.settings.ports)
        ports += " --for ray" if target.settings.launcher == "ray" else ""
        for other in target.peers or (None,):
            # A PC that found its peers by name is likely to be found by name, and a name survives a new lease.
            by_name = not any(peer.address for peer in target.settings.peers)
            words = [state.name if by_name else f"{state.name}={plan.lan.address}"]
            words += [
                str(asked) for asked, peer in zip(target.settings.peers, target.peers, strict=True) if peer != other
            ]
            screen.say(f"On {other.label if other else 'the other PC'}, if you have not yet, run:")
            screen.verbatim(f"wslddp setup {' '.join(f'--peer {word}' for word in words)}{ports}", 4)
        screen.say(f"Then, on {'every PC' if len(target.peers) > 1 else 'both PCs'}:")
        screen.verbatim("wslddp verify" if target.peers else "wslddp verify --peer NAME_OF_THE_OTHER_PC", 4)
