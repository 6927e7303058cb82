"""A small DistributedDataParallel job: fit a curve, on every GPU of every PC or else on their CPUs.

    torchrun [OPTIONS] train.py EPOCHS SAVE_EVERY [--snapshot FILE] [--resume]

Each rank ends by printing a fingerprint of its weights. Equal fingerprints show that the PCs trained one model.
"""

import argparse
import hashlib
import os
import socket
import sys

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def say(text: str) -> None:
    # One write, so that the lines of ranks on one PC do not run into each other.
    sys.stdout.write(f"[{socket.gethostname()}, rank {dist.get_rank()} of {dist.get_world_size()}] {text}\n")
    sys.stdout.flush()


def save(snapshot: str, epoch: int, network: torch.nn.Module) -> None:
    """Write under another name first, so that a crash leaves the last snapshot whole."""
    os.makedirs(os.path.dirname(snapshot) or ".", exist_ok=True)
    torch.save({"epoch": epoch, "weights": network.state_dict()}, f"{snapshot}.new")
    os.replace(f"{snapshot}.new", snapshot)
    say(f"saved {snapshot}")


def load(snapshot: str, network: torch.nn.Module, device: torch.device) -> int:
    """Load the snapshot if rank 0 has one, and give the number of epochs that are done."""
    is_there = torch.tensor(int(os.path.exists(snapshot)), device=device)
    dist.broadcast(is_there, src=0)  # the ranks must agree, or some would start over
    if not is_there:
        return 0
    saved = torch.load(snapshot, map_location=device, weights_only=True)
    network.load_state_dict(saved["weights"])
    say(f"resumed from {snapshot}, after epoch {saved['epoch']}")
    return int(saved["epoch"])


def train(epochs: int, save_every: int, snapshot: str, resume: bool, device: torch.device) -> None:
    points = torch.rand(1024, 2, generator=torch.Generator().manual_seed(0)) * 2 - 1
    data = TensorDataset(points, torch.sin(3 * points[:, :1]) * points[:, 1:])
    sampler = DistributedSampler(data)  # gives each rank its own share
    torch.manual_seed(0)  # so that two runs end with the same weights
    network = torch.nn.Sequential(torch.nn.Linear(2, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1)).to(device)
    done = load(snapshot, network, device) if resume else 0
    model = DistributedDataParallel(network)  # copies rank 0's weights to all, and averages the gradients
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    for epoch in range(done + 1, epochs + 1):
        sampler.set_epoch(epoch)
        losses = []
        for inputs, targets in DataLoader(data, batch_size=32, sampler=sampler):
            loss = torch.nn.functional.mse_loss(model(inputs.to(device)), targets.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        say(f"epoch {epoch}: loss {sum(losses) / len(losses):.4f}")
        if epoch % save_every == 0 and dist.get_rank() == 0:
            save(snapshot, epoch, network)

    weights = torch.cat([weight.detach().flatten() for weight in network.parameters()]).tolist()
    say(f"weights {hashlib.sha256(repr(weights).encode()).hexdigest()[:16]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="A small DistributedDataParallel job.")
    parser.add_argument("epochs", type=positive)
    parser.add_argument("save_every", type=positive, help="save a snapshot after every this many epochs")
    parser.add_argument("--snapshot", default="snapshot.pt", help="where rank 0 saves it")
    parser.add_argument("--resume", action="store_true", help="go on from the snapshot, if there is one")
    arguments = parser.parse_args()
    if "LOCAL_RANK" not in os.environ:
        parser.error("start this with torchrun or `wslddp run`")

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    train(arguments.epochs, arguments.save_every, arguments.snapshot, arguments.resume, device)
    dist.barrier()
    dist.destroy_process_group()
    # gloo's threads now and then abort Python's own shutdown, which leaves the other PCs' torchrun waiting.
    os._exit(0)


if __name__ == "__main__":
    main()
