"""A tiny random backbone and small videos, made without PyTorch or a network."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from safetensors.numpy import save_file

WIDTH = 16
PREPROCESSOR = {
    "size": {"shortest_edge": 32},
    "crop_size": {"height": 28, "width": 28},
    "resample": 3,
    "rescale_factor": 1 / 255,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
}


def write_tiny_backbone(folder, seed=0, swiglu=False):
    """Writes a two-layer DINOv2 of `WIDTH` features in the published layout; gives the folder."""
    config = {
        "model_type": "dinov2",
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "mlp_ratio": 2,
        "patch_size": 7,
        "image_size": 63,
        "use_swiglu_ffn": swiglu,
    }
    rng = np.random.default_rng(seed)
    weights = {
        "embeddings.cls_token": rng.normal(0, 0.3, (1, 1, WIDTH)),
        "embeddings.mask_token": np.zeros((1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(0, 0.3, (1, 1 + 9 * 9, WIDTH)),
    }

    def linear(name, *shape):
        weights[f"{name}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    def norm(name):
        weights[f"{name}.weight"] = rng.normal(1, 0.1, WIDTH)
        weights[f"{name}.bias"] = rng.normal(0, 0.1, WIDTH)

    linear("embeddings.patch_embeddings.projection", WIDTH, 3, 7, 7)
    norm("layernorm")
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            linear(f"{layer}.attention.{part}", WIDTH, WIDTH)
        if swiglu:
            linear(f"{layer}.mlp.weights_in", 48, WIDTH)
            linear(f"{layer}.mlp.weights_out", WIDTH, 24)
        else:
            linear(f"{layer}.mlp.fc1", 2 * WIDTH, WIDTH)
            linear(f"{layer}.mlp.fc2", WIDTH, 2 * WIDTH)
        for i in (1, 2):
            norm(f"{layer}.norm{i}")
            weights[f"{layer}.layer_scale{i}.lambda1"] = rng.uniform(0.5, 1, WIDTH)

    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSOR))
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in weights.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def encode_video(path, frames_uint8, fps, times=None, configure=None, **container_options):
    """Encodes RGB frames (frames, height, width, 3), with even sides, as H.264; gives the path.

    `times` are the frames' timestamps in seconds, and `configure` may change the stream.
    """
    rate = Fraction(fps).limit_denominator(1001)
    tick = 1 / rate if times is None else Fraction(1, 1000)
    with av.open(str(path), "w", container_options=container_options) as container:
        height, width = frames_uint8[0].shape[:2]
        options = {"crf": "8", "preset": "veryfast"}
        stream = container.add_stream("libx264", rate, options, width=width, height=height)
        stream.codec_context.time_base = tick
        if configure:
            configure(stream)
        for index, pixels in enumerate(frames_uint8):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = index if times is None else round(times[index] / tick)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)
