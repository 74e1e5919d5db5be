"""Models, interventions and read-outs. Only `model` and `dictionary` import torch on import."""
