#include "text/tokenizers/other_formats.h"

#include "base/error.h"

namespace spikefit::text {

void refuse_other_format(std::string_view file_name, std::string_view label) {
  if (file_name.ends_with(".model")) {
    fail_field("tokenizer", "tokenizer_is_sentencepiece",
               "{file} is a SentencePiece model, and spikefit reads tokenizer.json only. Convert it in Python with "
               "transformers.AutoTokenizer.from_pretrained(NAME_OR_FOLDER).save_pretrained('converted'), then give "
               "converted/tokenizer.json. Or learn one from your text with `spikefit tokenizer train`.",
               label);
  }
  if (file_name.ends_with(".txt")) {
    fail_field(
        "tokenizer", "tokenizer_is_word_list",
        "{file} is only a list of tokens, and does not say how a text is split into words. Japanese BERT models "
        "split it with MeCab, Juman++ or Sudachi, which a tokenizer.json cannot describe, so their ids cannot be "
        "matched. Use `spikefit tokenizer train` on your text, or FacebookAI/xlm-roberta-base. Other BERT "
        "tokenizers convert with transformers.AutoTokenizer.from_pretrained(NAME_OR_FOLDER).save_pretrained("
        "'converted').",
        label);
  }
}

}  // namespace spikefit::text
