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
            ),
            "exec": Variant(
                "the command is exec",
                summary="{pc} has no folder {folder}, so the command runs in an empty one there.",
                remedy="`wslddp run --sync` copies this folder there.",
            ),
        },
    ),
    "sync-needs-remotes": Kind(
        "error",
        "--sync copies to remote PCs, and there is none.",
        "Make the other PC one with `wslddp setup --remote ssh://USER@HOST`. Or copy the folder yourself.",
        variants={
            "other-option": Variant(
                "the option is --install or --data",
                summary="{option} works on remote PCs, and there is none.",
                remedy="Pair the other PC with `wslddp serve` there and `wslddp pair` here, or leave the option out.",
            )
        },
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
        variants={
            "data": Variant(
                "--data names it", remedy="Add `--set-aside`, which keeps that PC's version under .wslddp there."
            ),
            "not-ours-to-move": Variant(
                "--data names it, and it is outside the project or behind a link there",
                summary="Nothing was sent, since {folder} on that PC is its own, and differs in {files}.",
                remedy="wslddp moves nothing outside the project. Ask the owner of {pc} to, or move your data into the "
                "project. Without `--data`, each PC trains on what it has.",
            ),
        },
    ),
    "project-in-use": Kind(
        "error",
        "Nothing was sent, since a job runs in {folder} on that PC, and --sync would change its files.",
        "Wait for that job, or end it with `wslddp stop`. Without `--sync`, this job runs with the files as they are.",
        variants={
            "data": Variant(
                "--data would change them",
                summary="Nothing was sent, since a job runs in {folder} on that PC, and --data would change its files.",
                remedy="Wait for that job, or end it with `wslddp stop`.",
            )
        },
    ),
    "sync-no-space": Kind(
        "error",
        "The project needs {needed} on that PC, which has {free} free. Nothing was sent.",
        f"Make room there. Or leave something out with {_IGNORE}; the largest is {{largest}}.",
        variants={
            "data": Variant(
                "--data does not fit",
                summary="{data} needs {needed} on that PC, which has {free} free. None of it was sent.",
                remedy="Make room there. `wslddp clean` shows what wslddp can delete.",
            )
        },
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
                remedy="If the job needs it, add `--data` with its name.",
            ),
            "data": Variant(
                "--data meets a secret, or a link that it cannot follow",
                summary="--data leaves out {files}. It sends no secret, and no link to nothing, to a folder above it "
                "or to a whole drive.",
                remedy="`--env NAME` passes a variable on.",
            ),
        },
    ),
    "data-failed": Kind(
        "error",
        "{data} did not arrive: {reason}.",
        "Mend that, and run the command again. The files that have arrived are whole, and are not sent again.",
    ),
    "data-unplaceable": Kind(
        "error",
        "{path} cannot be made on that PC.",
        "Give the script that path as an argument, which wslddp then changes for each PC. Or move the data into the "
        "project or your home folder.",
    ),
    "data-not-cached": Kind(
        "error",
        "The Hugging Face cache {cache} has no model or data set {name}.",
        "Write the name as the script does. If it is right, let the script download it, as with `wslddp run --local`.",
    ),
    "data-differs": Kind(
        "warning",
        "{path} on {pc} is not as on {other}, by the names and sizes of its files.",
        "If the script reads it, stop the job and add `--data {option}`, which carries it to the remote PCs.",
        variants={
            "extra": Variant(
                "--data has carried it, and the PC has more",
                summary="{pc} has {count} in {path} that this PC does not, such as {files}. --data deletes nothing.",
                remedy="If the script reads the whole folder, the PCs train on different data. `wslddp exec` can "
                "delete files there.",
            ),
            "cache": Variant(
                "a PC's Hugging Face cache has another version",
                summary="{pc} keeps its own {files} for {path}, so it may load another revision.",
                remedy="Give the script's from_pretrained or load_dataset a revision, so that every PC loads the same.",
            ),
        },
    ),
    "variable-not-there": Kind(
        "warning",
        "{pc} does not have the {names} that is set here, so the script may look for things elsewhere.",
        "If {pc} has the same paths, add `{options}`. `--data` finds each PC's Hugging Face cache either way.",
    ),
    "install-failed": Kind(
        "error",
        "{what} could not be installed on {pc}: {reason}.",
        "Mend that, and run the command again. What has been downloaded is kept. `--env UV_DEFAULT_INDEX=URL` names "
        "another index, and `--python {pc}=PATH` an environment that the PC has already.",
        variants={
            "no-index-has-it": Variant(
                "no index has the package",
                remedy="Name the index that has it with `--env UV_INDEX=URL`. Or install it here from its wheel's "
                "file, and wslddp carries it. If the script does not need it, uninstall it here.",
            ),
            "lock": Variant(
                "the lock cannot be read", summary="uv.lock cannot be read: {reason}.", remedy="Run `uv lock`."
            ),
            "no-torch": Variant(
                "this PC's Python has no torch",
                summary="--install copies the environment that you train with here, and that has no torch.",
                remedy="Activate the one that has it, or name its Python with `--python PATH`.",
            ),
        },
    ),
    "install-no-space": Kind(
        "error",
        "The packages need {needed} on that PC, which has {free} free. Nothing was installed.",
        "Make room there. `wslddp clean` shows what wslddp can delete, such as earlier environments.",
    ),
    "not-installed": Kind(
        "warning",
        "--install leaves out {packages}: editable outside the project, or with a version that no wheel can have.",
        "If the script needs one, move it into the project, or install it here without -e.",
        variants={
            "no-wheel": Variant(
                "conda or the system has it, and no index does",
                summary="{pc} does without your {packages}, since no index has a wheel of that version.",
                remedy="If the script needs one, install another version here with pip.",
            )
        },
    ),
    "command-failed": Kind("error", "The command ended with status {status}.", "Its output, above, may say why."),
}
