"""Tells, every 32 ms, how likely it is that someone speaks, with the Silero voice activity detector.

The model's recurrent state is an output of one run and an input of the next.
Usage: python stream_audio.py silero_vad.onnx SOUND.wav
"""

import sys
import wave
from collections.abc import Iterator

import numpy as np

import ingot

RATE = 16_000
CHUNK = 512
CONTEXT = 64  # Samples of the chunk before, which the model sees again.


def chunks(path: str) -> Iterator[np.ndarray]:
    with wave.open(path) as sound:
        if (sound.getframerate(), sound.getnchannels(), sound.getsampwidth()) != (RATE, 1, 2):
            sys.exit(f"{path} must be 16-bit mono at {RATE} Hz")
        while len(samples := np.frombuffer(sound.readframes(CHUNK), "<i2")) == CHUNK:
            yield samples.astype(np.float32) / 32768


def main(model: str, sound: str) -> None:
    session = ingot.InferenceSession(model, threads=1)
    window = np.zeros(CONTEXT, np.float32)
    state = np.zeros((2, 1, 128), np.float32)
    for index, chunk in enumerate(chunks(sound)):
        window = np.concatenate([window[-CONTEXT:], chunk])
        speech, state = session.run(None, {"input": window[None], "state": state, "sr": RATE})
        print(f"{index * CHUNK / RATE:.3f} {speech.item():.6f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
