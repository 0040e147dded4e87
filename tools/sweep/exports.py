"""Exports rows as methods of a few files, and remembers in an index which file holds each row."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import torch

from tools.cases.recipes.recipe import pt2e, torchao_weights
from tools.cases.writer import archive_of
from tools.sweep.row import Row

METHODS_PER_FILE = 16
QUANTIZATIONS = {
    "static": pt2e(is_per_channel=True),
    "dynamic": pt2e(is_per_channel=True, is_dynamic=True),
    "4-bit": torchao_weights(linear=(4, 32)),
}


def method_of(row: Row) -> str:
    return "m" + hashlib.sha256(row.name.encode()).hexdigest()[:12]


def export(row: Row) -> torch.export.ExportedProgram:
    module, inputs = row.build()
    if row.quantization:
        module = QUANTIZATIONS[row.quantization](module, [inputs], None)
    program = torch.export.export(module, inputs)
    program.example_inputs = None  # They would take most of a .pt2.
    return program


def as_pt2(rows: Sequence[Row]) -> bytes:
    return archive_of({method_of(row): export(row) for row in rows})


def as_pte(rows: Sequence[Row]) -> bytes:
    """Only quantized rows are delegated. For the others, Preheat makes the same Graph of either form."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

    programs = {method_of(row): export(row) for row in rows}
    partitioners = {method_of(row): [XnnpackPartitioner()] if row.quantization else [] for row in rows}
    config = EdgeCompileConfig(_check_ir_validity=False)
    edge = to_edge_transform_and_lower(programs, partitioner=partitioners, compile_config=config)
    return bytes(edge.to_executorch().buffer)


WRITERS = {"pt2": as_pt2, "pte": as_pte}


class Exports:
    def __init__(self, folder: Path, form: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.form = folder, form
        self.index = folder / f"{form}.json"
        self.files: dict[str, str] = json.loads(self.index.read_text()) if self.index.exists() else {}
        self.refusals: dict[Row, str] = {}

    def path_of(self, row: Row) -> Path:
        return self.folder / self.files[row.name]

    def complete(self, rows: Sequence[Row]) -> None:
        """Exports the rows that the folder lacks. Those that the exporter refuses go to `refusals`."""
        missing = [row for row in rows if row.name not in self.files]
        if not missing:
            return
        from tools.cases.exporter_caches import speed_up_exporter

        speed_up_exporter()
        for first in range(0, len(missing), METHODS_PER_FILE):
            print(f"exporting row {first + 1} of {len(missing)}", flush=True)
            self.add(missing[first : first + METHODS_PER_FILE])

    def add(self, rows: Sequence[Row]) -> None:
        try:
            program = WRITERS[self.form](rows)
        except Exception as error:  # The exporter raises many kinds.
            if len(rows) == 1:
                self.refusals[rows[0]] = " ".join(str(error).split())[:200]
            else:
                self.add(rows[: len(rows) // 2])
                self.add(rows[len(rows) // 2 :])
            return
        name = f"{hashlib.sha256(program).hexdigest()[:12]}.{self.form}"
        (self.folder / name).write_bytes(program)
        self.files.update({row.name: name for row in rows})
        draft = self.index.with_suffix(".new")
        draft.write_text(json.dumps(self.files, indent=0))
        draft.replace(self.index)
