"""Findings about jobs that run unattended: their records, their retries, and their checkpoints."""

from wslddp.findings.kind import Kind, Variant

_TO_GET_IT_BACK = "To get it back, run `{command}` on {pc}. `wslddp clean` deletes it."

KINDS = {
    "no-such-job": Kind(
        "error",
        "This PC has no job {job}. It has {jobs}.",
        "`wslddp jobs` lists them.",
        variants={
            "none": Variant(
                "it has none at all",
                summary="This PC has no jobs.",
                remedy="Start one with `wslddp run --detach train.py`.",
            )
        },
    ),
    "job-unreadable": Kind("error", "The job in {path} cannot be read: {reason}.", "Delete that folder."),
    "job-unstorable": Kind(
        "error",
        "The job's record and log cannot be written in {path}: {reason}.",
        "Make room there, or name another place with `export XDG_STATE_HOME=FOLDER`.",
    ),
    "job-not-stopping": Kind(
        "error", "Job {job} has not ended yet.", "Run `wslddp stop {job}` again, which does not wait for the script."
    ),
    "queue-full": Kind(
        "error",
        "The queue has {most} jobs, and takes no more.",
        "Wait until some have started, or take one out with `wslddp stop JOB`. `wslddp jobs` lists them.",
    ),
    "pc-busy": Kind(
        "warning",
        "{pc} already runs {jobs}.",
        "The jobs share its GPU and memory. To wait until it is free, stop this one and add `--queue`.",
    ),
    "project-changed": Kind(
        "warning",
        "The project has changed since this job was queued: {files}.",
        "The job runs with the files as they are now. To vary the code between trials, give each its own folder.",
    ),
    "file-on-some-pcs": Kind(
        "error",
        "The script needs {path}, which {others} has and {pc} does not. The PCs have no disk in common.",
        "If the job has saved it, add `--share {folder}`, which brings checkpoints to every PC. If it is part of "
        "the project, add `--sync`, and for data `--data {data}`. All need remotes; without, copy it to {pc} yourself.",
        variants={
            "input": Variant(
                "it is not named like a checkpoint",
                remedy="Add `--data {data}`, which carries it from the PC where you type. If the job has saved it, add "
                "`--share {folder}` instead. Both need remotes; without, copy it to {pc} yourself.",
            ),
            "hub": Variant(
                "it is a model or a data set from Hugging Face",
                summary="The script cannot get {path} on {pc}, while {others} has it in its Hugging Face cache.",
                remedy="Add `--data hf:{path}`, which carries it from the PC where you type, without your token.",
            ),
        },
    ),
    "share-needs-remotes": Kind(
        "error",
        "--share carries checkpoints between this PC and remote ones, and {reason}.",
        "Make every other PC a remote with `wslddp setup --remote ssh://USER@HOST`.",
    ),
    "share-failed": Kind(
        "error",
        "The folder {folder} could not be shared: {reason}.",
        "Mend that, and run the command again. No checkpoint is lost or left half-copied.",
        variants={
            "at-the-end": Variant(
                "the job has ended",
                summary="The results in {folder} have not all come to the controller: {reason}.",
                remedy="They are still where the job has saved them. To fetch them without training, run `{command}`.",
            )
        },
    ),
    "checkpoint-set-aside": Kind(
        "warning",
        "The save of {names} may not have been finished when the attempt ended, so it has gone to {folder}.",
        "The job goes on from the save before. To use this one all the same, run `{command}` on {pc}.",
        variants={
            "replaced": Variant(
                "another PC has a newer one of that name, or the script has pruned it there",
                summary="Another PC has replaced or pruned {names}. What this one had has gone to {folder}.",
                remedy=_TO_GET_IT_BACK,
            ),
            "longest": Variant(
                "a later attempt has replaced the last save of the longest one",
                summary="The longest attempt's last save of {names} is kept in {folder}, in case the script has not "
                "resumed from it.",
                remedy=_TO_GET_IT_BACK,
            ),
            "overtaken": Variant(
                "the job has gone on from an earlier save, while a PC was away",
                summary="The job has gone on from an earlier save than {names}, so that has gone to {folder}.",
                remedy=_TO_GET_IT_BACK,
            ),
            "unloadable": Variant(
                "the script has failed before its first step",
                summary="The script could not go on from the save of {names}, so that has gone to {folder}.",
                remedy="It is put back if the save before fails too. " + _TO_GET_IT_BACK,
            ),
            "home": Variant(
                "an unfinished save has come to the controller",
                summary="The unfinished save of {names} has been brought to {folder}.",
                remedy="To use it all the same, run `{command}` on {pc}.",
            ),
        },
    ),
    "no-room-for-copies": Kind(
        "warning",
        "{pc} has no room for a copy of the last save in {folder}. If the job is cut off while the script overwrites "
        "that save, there is none to go back to.",
        "Make room for three saves there. `wslddp clean` may help.",
    ),
    "much-set-aside": Kind(
        "info",
        "wslddp has set aside or cached {size} on {pc}.",
        "`wslddp clean` shows it, and deletes it if you agree.",
    ),
    "checkpoints-differ": Kind(
        "warning",
        "The job has written different files as {names} on {pcs}. Each of them keeps its own.",
        "That is right for a log. If it is a checkpoint, let only rank 0 save it, or put the rank in its name.",
    ),
    "ranks-changed": Kind(
        "warning",
        "The number of ranks goes from {before} to {now}. Unless the script divides its batch among them, a step has "
        "{share} as many samples, and an epoch another number of steps.",
        "If the script counts its schedule or its place in the data in steps, keep to the same PCs.",
        variants={
            "trainer": Variant(
                "the script uses transformers' Trainer",
                summary="The number of ranks goes from {before} to {now}, so a step of the Trainer has {share} as many "
                "samples. From a save it then repeats data, or skips some and may end at once.",
                remedy="Keep to the same PCs. Or use `--min-pcs`, which keeps the global batch through accumulation.",
            ),
            "does-not-divide": Variant(
                "--min-pcs cannot keep a Trainer's global batch",
                summary="The job does not go from {before} ranks to {now}: a step of its Trainer has {batches} "
                "batches, which those cannot share evenly.",
                remedy="It goes on with PCs that can. For your next job, choose gradient_accumulation_steps so that "
                "every number of ranks divides the batches of a step.",
            ),
            "needs-every-rank": Variant(
                "--min-pcs has saves that each rank has a part of",
                summary="The job does not go from {before} ranks to {now}, since its saves load only on as many ranks "
                "as have written them.",
                remedy="It goes on with as many as before. Saves of rank 0 alone, or of torch.distributed.checkpoint, "
                "load on any number.",
            ),
        },
    ),
    "save-not-copied": Kind(
        "warning",
        "The newest save could not be copied to {pc}: {reason}.",
        "It is tried again with the next. If a PC that saves leaves before that, the job goes back further, or waits.",
    ),
    "save-elsewhere": Kind(
        "error",
        "The newest save is on {pc}, which is away, and the controller has no copy to go on from.",
        "Bring {pc} back. To start afresh without it, share another folder.",
    ),
    "job-stalled": Kind(
        "warning",
        "No rank has made a step for {time}, far longer than ever before in this job. {who}",
        "Nothing, if the script evaluates or saves. If it hangs, `wslddp stop` ends it. With `--stall-after SECONDS` "
        "and `--retry`, such a job starts again by itself.",
        variants={
            "ended": Variant(
                "the job has --stall-after, which is an error",
                summary="No rank has made a step for {time}, so --stall-after has ended the attempt. {who}",
                remedy="Look at those lines. If the script was only evaluating or saving, give it more seconds.",
            )
        },
    ),
    "restart-pending": Kind(
        "warning",
        "Windows is waiting to restart for an update, and may do so in the night.",
        "Restart {pc} before a long job, or pause updates in Settings.",
    ),
    "on-battery": Kind("warning", "{pc} runs on its battery.", "Plug it in, and leave its lid open."),
    "wsl-may-stop": Kind(
        "warning",
        "wsl.exe cannot be started from this distro, so WSL stops soon after its last terminal is closed.",
        "On {pc}, leave a WSL terminal open while the job runs.",
        variants={
            "with-the-terminal": Variant(
                "WSL's own socket for Windows programs is dead",
                summary="WSL starts Windows programs only for the terminal that has started this job. Once that is "
                "closed, WSL may stop and Windows may sleep.",
                remedy="On {pc}, leave that terminal open while the job runs. Afterwards, `wsl.exe --shutdown` lets "
                "WSL start anew.",
            )
        },
    ),
    "modern-standby": Kind(
        "warning",
        "{pc} has Modern Standby, which can pause a job once the screen is off. So wslddp asks Windows to keep the "
        "screen on, and Windows may then not lock it by itself.",
        "Leave {pc} unlocked, with its lid open; you can dim the screen. If it is locked, or is reached over SSH or "
        "WinRM, also set the time-outs for screen and sleep to Never in Windows' Settings.",
        variants={
            "refused": Variant(
                "Windows has refused that",
                summary="{pc} has Modern Standby, which can pause a job once the screen is off, and wslddp could not "
                "keep the screen on.",
                remedy="On {pc}, set the time-outs for screen and sleep to Never in Windows' Settings, and leave "
                "the lid open.",
            )
        },
    ),
    "job-active": Kind(
        "info", "Job {job} runs on {pc}.", "There, `wslddp logs -f {job}` shows it, and `wslddp stop {job}` ends it."
    ),
    "script-must-resume": Kind(
        "info",
        "--retry starts the same command again.",
        "The script must load its own latest checkpoint when it starts, or it begins anew.",
        variants={"resizes": Variant("the job has only --min-pcs", summary="--min-pcs starts the same command again.")},
    ),
    "not-retried": Kind(
        "info",
        "The job is not started again, since that failure would only repeat.",
        "",
        variants={
            "used-up": Variant("no retry is left", summary="The job has used up its retries."),
            "waited": Variant(
                "a PC has stayed away", summary="The job has waited as long as it may. --timeout says how long."
            ),
        },
    ),
}
