"""Our networks in tuned PyTorch: channels last, pooling before ReLU, fused Adam, and the
data in memory as floats. It needs only torch and numpy."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks.job import Job, chunk_per_core, serve, timed

SCORING_CHUNK = 125
DEVICES = {"cpu": "cpu", "gpu": "cuda"}


class FlattenInPlace(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)  # In memory order, so nothing is copied.


class LeNet(nn.Module):
    def __init__(self, width: int, recipe: str) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 6 * width, 5, padding=2)
        self.conv2 = nn.Conv2d(6 * width, 16 * width, 5, padding=2)
        self.fc1 = nn.Linear(784 * width, 120 * width)
        self.fc2 = nn.Linear(120 * width, 84 * width)
        self.fc3 = nn.Linear(84 * width, 10)
        for layer in self.children():
            if recipe == "blog":
                nn.init.trunc_normal_(layer.weight, std=0.1, a=-0.2, b=0.2)
            else:
                nn.init.xavier_uniform_(layer.weight)
            nn.init.constant_(layer.bias, 0.1 if recipe == "blog" else 0)
        self.dropout = nn.Dropout(0.5) if recipe == "blog" else nn.Identity()
        self.to(memory_format=torch.channels_last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = functional.max_pool2d(self.conv1(x), 2).relu_()
        x = functional.max_pool2d(self.conv2(x), 2).relu_()
        x = x.permute(0, 2, 3, 1).flatten(1)
        return self.fc3(self.dropout(self.fc2(self.fc1(x).relu_()).relu_()))


def improved() -> nn.Module:
    """Its batch norm is over the whole batch, which is PyTorch's quickest."""
    layers: list[nn.Module] = []
    for inputs, outputs, pools in (1, 16, 0), (16, 32, 1), (32, 32, 0), (32, 64, 1), (64, 64, 0):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), *[nn.MaxPool2d(2)] * pools]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    layers += [FlattenInPlace(), nn.Linear(7 * 7 * 64, 128, bias=False), nn.BatchNorm1d(128)]
    layers += [nn.ReLU(inplace=True), nn.Linear(128, 10)]
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


def network(job: Job) -> nn.Module:
    return improved() if job.recipe == "improved" else LeNet(job.width, job.recipe)


class Muon(torch.optim.Optimizer):
    """As the `fast` recipe has it, and with the same saving of work on the Gram matrix."""

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
            velocity.mul_(0.9).add_(weight.grad)
            x = weight.grad.add(velocity, alpha=0.9).flatten(1)
            x /= x.norm() + 1e-7
            gram, product = x @ x.T, None
            for rounds_left in reversed(range(5)):
                factor = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
                factor.diagonal().add_(3.4445)
                product = factor if product is None else product @ factor
                gram = factor @ gram @ factor if rounds_left else gram
            weight.mul_(1 - group["lr"] * 0.07)
            weight.sub_((product @ x).view(weight.shape), alpha=group["lr"])


def distort(x: torch.Tensor) -> torch.Tensor:
    """The `fast` recipe's rotation, scaling and shift."""
    turn, wide, tall, right, down = torch.rand(5, len(x), device=x.device) * 2 - 1
    cos, sin, wide, tall = (0.1 * turn).cos(), (0.1 * turn).sin(), 1 + 0.08 * wide, 1 + 0.08 * tall
    maps = torch.stack([cos * wide, -sin * tall, right / 14, sin * wide, cos * tall, down / 14], 1)
    grid = functional.affine_grid(maps.view(-1, 2, 3), list(x.shape), align_corners=False)
    return (
        functional.grid_sample(x, grid, align_corners=False).view(-1, 28, 28, 1).permute(0, 3, 1, 2)
    )


def optimizers(job: Job, model: nn.Module) -> tuple[list, list]:
    if job.recipe in ("blog", "improved"):
        return [torch.optim.Adam(model.parameters(), 1e-3, fused=True)], []
    if job.recipe == "one_cycle":
        made = [torch.optim.Adam(model.parameters(), 1e-2, fused=True)]
    else:
        hidden = [layer.weight for layer in (model.conv1, model.conv2, model.fc1, model.fc2)]
        rest = [weight for weight in model.parameters() if all(weight is not h for h in hidden)]
        made = [Muon(hidden, {"lr": 0.05}), torch.optim.Adam(rest, 8e-3, fused=True)]
    rising = int(0.05 * job.steps)

    def factor(step: int) -> float:
        return min((step + 1) / (rising + 1), (job.steps - step) / (job.steps - rising))

    return made, [torch.optim.lr_scheduler.LambdaLR(optimizer, factor) for optimizer in made]


def as_input(images: np.ndarray, device: str) -> torch.Tensor:
    return torch.from_numpy(images).to(device).float().mul_(1 / 255).permute(0, 3, 1, 2)


def train(job: Job) -> dict[str, float]:
    torch.manual_seed(job.seed)
    torch.set_num_threads(job.threads)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    device = DEVICES[job.device]
    data, model = np.load(job.data), network(job).to(device)
    images = torch.from_numpy(data["train_images"][5000:]).to(device) / 255
    labels = torch.from_numpy(data["train_labels"][5000:]).to(device)
    examples = job.steps * job.batch_size
    order = torch.cat([torch.randperm(55000) for _ in range(examples // 55000 + 1)])[:examples]
    order = order.to(device)
    steppers, schedules = optimizers(job, model)
    loss = {"reduction": "sum"} if job.recipe == "blog" else {"label_smoothing": 0.1}

    def run() -> None:
        for rows in order.split(job.batch_size):
            x = images.index_select(0, rows).permute(0, 3, 1, 2)
            model.zero_grad()
            logits = model(distort(x) if job.recipe == "fast" else x)
            functional.cross_entropy(logits, labels[rows], **loss).backward()
            for stepper in steppers + schedules:
                stepper.step()
        next(model.parameters()).cpu()  # A GPU works behind Python's back. This waits for it.

    seconds = timed(run)
    with torch.inference_mode():
        chunks = as_input(data["test_images"], device).split(SCORING_CHUNK)
        answers = torch.cat(list(map(model.eval(), chunks))).argmax(1).cpu().numpy()
    if job.save_as:
        torch.save([model.state_dict(), steppers[0].state_dict()], job.save_as)
    return {"seconds": seconds, "accuracy": float(np.mean(answers == data["test_labels"]))}


def scorer(job: Job) -> Callable:
    """A frozen graph, which has batch norm folded in."""
    torch.set_num_threads(1)
    device = DEVICES[job.device]
    example = as_input(np.zeros((SCORING_CHUNK, 28, 28, 1), np.uint8), device)
    model = torch.jit.freeze(torch.jit.trace(network(job).to(device).eval(), example))

    @torch.inference_mode()
    def score(images: np.ndarray) -> np.ndarray:
        return model(as_input(images, device)).cpu().numpy()

    return chunk_per_core(score, job)


if __name__ == "__main__":
    serve(train, scorer)
