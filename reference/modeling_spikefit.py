"""The model of model.py for Hugging Face's `transformers`. `spikefit models export` writes both files out."""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn
from transformers import GenerationMixin, PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutputWithPast

from model import Config, Neurons, SpikingEvoTextLM

IGNORED_LABEL = -100


class SpikefitConfig(PretrainedConfig):
    """spikefit's config.json. The model's settings are in `request`."""

    model_type = "spikefit"

    def settings(self) -> Config:
        fields = self.request | {"vocab_size": self.vocab_size}
        return Config(**{field.name: fields[field.name] for field in dataclasses.fields(Config)})


class SpikefitForCausalLM(PreTrainedModel, GenerationMixin):
    config_class = SpikefitConfig

    def __init__(self, config: SpikefitConfig) -> None:
        super().__init__(config)
        self.settings = config.settings()
        # Taking over the model's parts, instead of holding the model, keeps the tensors' names as spikefit has them.
        reference = SpikingEvoTextLM(self.settings)
        for name, part in [*reference.named_children(), *reference.named_parameters(recurse=False)]:
            setattr(self, name, part)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """model.py has drawn them."""

    def get_input_embeddings(self) -> nn.Module:
        return self.embedding

    def get_output_embeddings(self) -> nn.Module:
        return self.head

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def prepare_inputs_for_generation(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any
    ) -> dict[str, Any]:
        """There is no cache, so each new token reads the whole text again, whatever `use_cache` says."""
        return {"input_ids": input_ids, "attention_mask": attention_mask}

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> Any:
        """A padded row gives what it would give alone, wherever its padding is."""
        present = torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        logits = self._logits(input_ids, present)
        loss = None
        if labels is not None:
            # Padding is not predicted, and predicts nothing.
            counted = present & present.roll(1, dims=1)
            loss = self.loss_function(
                logits, labels.masked_fill(~counted, IGNORED_LABEL), self.settings.vocab_size, **options
            )
        output = CausalLMOutputWithPast(loss=loss, logits=logits)
        return output.to_tuple() if options.get("return_dict") is False else output

    def _logits(self, tokens: Tensor, present: Tensor) -> Tensor:
        dropout_key = torch.randint(2**32, (), device=tokens.device) if self.training else None
        fire = Neurons(self.settings, dropout_key)
        if present.all():
            return SpikingEvoTextLM.forward(self, tokens, fire)
        # No token sees a later one, so padding has no effect once it is at the end of its row.
        order = (~present).int().argsort(dim=1, stable=True)
        logits = SpikingEvoTextLM.forward(self, tokens.gather(1, order), fire)
        return logits.take_along_dim(order.argsort(dim=1)[..., None], dim=1)
