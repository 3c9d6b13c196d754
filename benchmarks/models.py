"""The models of training.py. Each function gives one on the GPU, with a batch and its labels."""

import torch
import torch.nn.functional as F
from torch import nn

Task = tuple[nn.Module, torch.Tensor, torch.Tensor]


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        return self.out(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))


class Residual(nn.Module):
    def __init__(self, *layers: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.layers, self.shortcut = nn.Sequential(*layers), shortcut or nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.shortcut(x) + self.layers(x)


def transformer(words: int = 8192, width: int = 512, depth: int = 4) -> Task:
    layers: list[nn.Module] = [nn.Embedding(words, width)]
    for _ in range(depth):
        layers.append(Residual(nn.LayerNorm(width), Attention(width)))
        layers.append(
            Residual(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        )
    model = nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, words), nn.Flatten(0, 1))
    tokens, labels = torch.randint(words, (2, 32, 512), device="cuda")
    return model.cuda(), tokens, labels.flatten()


def resnet(classes: int = 1000, images: int = 64) -> Task:
    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))

    layers = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    for inputs, outputs in zip(widths, widths[1:]):
        stride = outputs // inputs
        path = convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3)
        layers += Residual(*path, shortcut=convolution(inputs, outputs, 1, 2) if stride > 1 else None), nn.ReLU()
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes))
    return model.cuda(), torch.randn(images, 3, 224, 224, device="cuda"), torch.randint(classes, (images,)).cuda()
