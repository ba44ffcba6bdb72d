"""A random Wan VACE pipeline of a few hundred kB, and clips whose edges spell out each frame's number."""

import string

import numpy as np

from foldline.craft.clip import Clip
from foldline.craft.vace_settings import VaceSettings
from foldline.datasets.episode import Label


def save_tiny_pipeline(folder):
    """In the published weights' layout. Nothing is downloaded: the tokenizer's pieces are letters."""
    import torch
    from diffusers import (
        AutoencoderKLWan,
        UniPCMultistepScheduler,
        WanVACEPipeline,
        WanVACETransformer3DModel,
    )
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, UMT5Config, UMT5EncoderModel

    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits, *".,:"]
    letters = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    letters.pre_tokenizer = pre_tokenizers.Metaspace()
    text = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 1}
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        WanVACEPipeline(
            tokenizer=PreTrainedTokenizerFast(
                tokenizer_object=letters, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
            ),
            text_encoder=UMT5EncoderModel(UMT5Config(vocab_size=len(pieces), **text)),
            vae=AutoencoderKLWan(base_dim=3, z_dim=16, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
            scheduler=UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True),
            transformer=WanVACETransformer3DModel(
                num_attention_heads=2,
                attention_head_dim=12,
                text_dim=16,
                freq_dim=16,
                ffn_dim=32,
                num_layers=2,
                vace_layers=[0, 1],
            ),
        ).save_pretrained(folder)
    return folder


def tiny_settings(weights, **changes):
    usual = {"weights": str(weights), "device": "cpu", "precision": "float32", "resolution": 32, "steps": 2}
    return VaceSettings(**usual | changes)


def _cell(picture, bit, margin):
    height, width = picture.shape[:2]
    row, column = divmod(bit, 4)
    top, bottom = (round((row + part) * height / 2) for part in (margin, 1 - margin))
    left, right = (round((column + part) * width / 4) for part in (margin, 1 - margin))
    return picture[top:bottom, left:right]


def numbered_clip(numbers, height=37, width=53):
    """White on white. Only the mask shows a patch of cloth in one of eight cells for each bit that is set."""
    mask = np.full((len(numbers), height, width), Label.TABLE, np.uint8)
    for frame, number in zip(mask, numbers, strict=True):
        for bit in range(8):
            if number >> bit & 1:
                _cell(frame, bit, 0.3)[:] = Label.OBJECT
    return Clip(rgb=np.full((*mask.shape, 3), 240, np.uint8), mask=mask)


def read_number(edges):
    return sum(1 << bit for bit in range(8) if not _cell(np.asarray(edges), bit, 0.1).all())


class Spy:
    """Calls the pipeline, and keeps each call's arguments with the frames that came of it."""

    def __init__(self, pipeline):
        self.pipeline, self.calls = pipeline, []

    def __getattr__(self, name):
        return getattr(self.pipeline, name)

    def __call__(self, **arguments):
        result = self.pipeline(**arguments)
        self.calls.append((arguments, np.round(255 * result.frames[0]).astype(np.uint8)))
        return result
