"""Models, interventions and read-outs. Only `model` and `devices` import torch."""
