//! Reads a tokenizer.json for use on whole corpora.

use serde_json::Value;
use tokenizers::{Result, Tokenizer};

const MAX_VOCABULARY: u64 = 1 << 22;

/// What model families call their `eos_token`, then their `sep_token`. Older files do not say which token that is.
const SEPARATORS: [&str; 9] =
    ["<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<EOS>", "[EOS]", "[SEP]", "<sep>", "<SEP>"];

pub struct Loaded {
    pub tokenizer: Tokenizer,
    pub vocab_size: i64,
    pub unknown_id: Option<u32>,
}

impl Loaded {
    pub fn separator_id(&self) -> Option<u32> {
        let declared =
            ["eos_token", "sep_token"].into_iter().filter_map(|role| self.tokenizer.get_token_for_role(role));
        declared.chain(SEPARATORS).find_map(|token| self.tokenizer.token_to_id(token))
    }
}

/// The library sizes its tables by the largest id.
fn check_ids(config: &Value) -> Result<()> {
    let of_model = config["model"]["vocab"].as_object().into_iter().flat_map(|vocab| vocab.values());
    let added = config["added_tokens"].as_array().into_iter().flatten().map(|token| &token["id"]);
    match of_model.chain(added).filter_map(Value::as_f64).find(|&id| id >= MAX_VOCABULARY as f64) {
        Some(id) => Err(format!("it has the id {id}, and the limit is {MAX_VOCABULARY} tokens").into()),
        None => Ok(()),
    }
}

pub fn load(json: &str) -> Result<Loaded> {
    let mut config: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
    // These would cut a corpus, add to it, or give other tokens each time.
    for setting in ["/truncation", "/padding", "/post_processor", "/model/dropout"] {
        if let Some(value) = config.pointer_mut(setting) {
            *value = Value::Null;
        }
    }
    check_ids(&config)?;
    let unknown_token = config["model"]["unk_token"].as_str().map(str::to_owned);
    let unknown_id = config["model"]["unk_id"].as_u64().and_then(|id| u32::try_from(id).ok());
    tokenizers::canonicalize_value(&mut config)?;
    let canonical = config.to_string();
    drop(config);

    let tokenizer = tokenizers::from_json(&canonical)?;
    // Ids may have gaps, and each needs a row of the embedding.
    let last_id = tokenizer.get_vocab(true).map(|(_, id)| id).max().ok_or("its vocabulary is empty")?;
    Ok(Loaded {
        vocab_size: i64::from(last_id) + 1,
        unknown_id: unknown_id.or_else(|| tokenizer.token_to_id(&unknown_token?)),
        tokenizer,
    })
}
