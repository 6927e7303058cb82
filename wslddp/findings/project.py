"""Findings about the project's folder, and carrying it to other PCs."""

from wslddp.findings.kind import Kind, Variant

_IGNORE = "a line in .wslddpignore"

KINDS = {
    "folder-missing": Kind(
        "error",
        "{pc} has no folder {folder}.",
        "Add `--sync`, which copies this folder there.",
        variants={
            "not-needed": Variant(
                "the script is found without it",
                summary="{pc} has no folder {folder}, so the job runs in the home folder there.",
            )
        },
    ),
    "sync-needs-remotes": Kind(
        "error",
        "--sync copies to remote PCs, and there is none.",
        "Make the other PC one with `wslddp setup --remote ssh://USER@HOST`. Or copy the folder yourself.",
    ),
    "sync-too-wide": Kind(
        "error",
        "--sync copies the current folder, and {folder} is a home folder or a drive's root.",
        "Keep the project in a folder of its own, and run the command there.",
    ),
    "project-unreadable": Kind(
        "error", "{path} cannot be read: {reason}.", f"Mend it, or leave it out with {_IGNORE}."
    ),
    "project-too-large": Kind(
        "error", "{folder} has more than {most} files and folders.", f"Leave its data out with {_IGNORE}."
    ),
    "sync-conflict": Kind(
        "error",
        "Nothing was sent, since {folder} on that PC has its own version of {files}, which wslddp has not put there.",
        f"Add `--set-aside`, which keeps that PC's version under .wslddp there. Or leave it out with {_IGNORE}.",
    ),
    "project-in-use": Kind(
        "error",
        "Nothing was sent, since a job runs in {folder} on that PC, and --sync would change its files.",
        "Wait for that job, or end it with `wslddp stop`. Without `--sync`, this job runs with the files as they are.",
    ),
    "sync-no-space": Kind(
        "error",
        "The project needs {needed} on that PC, which has {free} free. Nothing was sent.",
        f"Make room there. Or leave something out with {_IGNORE}; the largest is {{largest}}.",
    ),
    "sync-failed": Kind(
        "error",
        "The project did not arrive: {reason}.",
        "Mend that, and run the command again. The files that have arrived are whole.",
    ),
    "sync-large": Kind(
        "warning",
        "{size} are about to be sent to {pc}, most of all {largest}.",
        f"If that is not meant, press Ctrl-C, and leave it out with {_IGNORE}.",
    ),
    "set-aside": Kind("info", "On {pc}, its own {files} went to {folder}.", ""),
    "not-synced": Kind(
        "info",
        "--sync leaves out {files}, which may hold secrets.",
        "`--env NAME` passes a variable on. To send the file, put `!.env` in .wslddpignore.",
        variants={
            "link": Variant(
                "a link leads out of the project",
                summary="--sync leaves out {files}, since it sends no link that leads out of the project.",
                remedy="If the job needs it, make it on each PC.",
            )
        },
    ),
}
