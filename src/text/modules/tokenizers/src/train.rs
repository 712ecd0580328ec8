//! Learns byte-level BPE merges. Version 1 of the library has no trainer; this one breaks ties as its older one does.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};

use serde_json::{Map, Value, json};
use tokenizers::pipeline::{PreTokenize, PreTokenizerScratch};
use tokenizers::{Result, Tokenizer};

const END_OF_TEXT: &str = "<|endoftext|>";
/// Longer words are counted in parts, which keeps merging linear in the text.
const MAX_WORD_BYTES: usize = 256;
/// Once the distinct words take this much, only those already seen are counted.
const MAX_TABLE_BYTES: usize = 64 << 20;
const BYTES_PER_ENTRY: usize = 8;

type Pair = (u32, u32);

/// The printable character that stands for each byte in a byte-level vocabulary.
fn alphabet() -> [char; 256] {
    let mut spare = '\u{100}'..;
    std::array::from_fn(|byte| match byte as u8 {
        printable @ (b'!'..=b'~' | 0xa1..=0xac | 0xae..) => char::from(printable),
        _ => spare.next().unwrap(),
    })
}

/// The end-of-text token, then the bytes in the order of their characters.
fn first_tokens() -> Vec<String> {
    let mut characters = alphabet();
    characters.sort_unstable();
    std::iter::once(END_OF_TEXT.to_owned()).chain(characters.map(String::from)).collect()
}

/// A tokenizer.json in the format that every version of the library reads.
fn describe(tokens: &[String], merges: &[Pair]) -> Value {
    let byte_level = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let vocab: Map<_, _> = tokens.iter().enumerate().map(|(id, token)| (token.clone(), id.into())).collect();
    let merges: Vec<_> = merges.iter().map(|&(a, b)| [&tokens[a as usize], &tokens[b as usize]]).collect();
    json!({
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": END_OF_TEXT, "special": true, "normalized": false,
                          "single_word": false, "lstrip": false, "rstrip": false}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": merges},
    })
}

/// How often each pair of neighbours occurs, and the words that have held it.
#[derive(Default)]
struct Pairs {
    seen: HashMap<Pair, (i64, Vec<u32>)>,
    grown: HashSet<Pair>,
}

impl Pairs {
    fn add(&mut self, pair: Pair, count: i64, word: usize) {
        let (total, words) = self.seen.entry(pair).or_default();
        *total += count;
        if count > 0 && words.last() != Some(&(word as u32)) {
            words.push(word as u32);
            self.grown.insert(pair);
        }
    }

    /// Replaces each `pair` in a word by `id`, and counts the change in its neighbours.
    fn merge(&mut self, word: usize, (symbols, count): &mut (Vec<u32>, i64), pair: Pair, id: u32) {
        let mut at = 0;
        while at + 1 < symbols.len() {
            if (symbols[at], symbols[at + 1]) == pair {
                symbols[at] = id;
                symbols.remove(at + 1);
                if at > 0 {
                    self.add((symbols[at - 1], pair.0), -*count, word);
                    self.add((symbols[at - 1], id), *count, word);
                }
                if let Some(&after) = symbols.get(at + 1) {
                    self.add((pair.1, after), -*count, word);
                    self.add((id, after), *count, word);
                }
            }
            at += 1;
        }
    }
}

pub struct Trainer {
    splitter: Tokenizer,
    scratch: PreTokenizerScratch,
    words: HashMap<Box<[u8]>, i64>,
    table_bytes: usize,
}

impl Trainer {
    pub fn new() -> Result<Self> {
        let splitter = tokenizers::from_str(&describe(&first_tokens(), &[]).to_string())?;
        Ok(Self { splitter, scratch: Default::default(), words: HashMap::new(), table_bytes: 0 })
    }

    pub fn feed(&mut self, text: &str) -> Result<()> {
        let mut spans = Vec::new();
        for part in text.split(END_OF_TEXT) {
            spans.clear();
            self.splitter.get_pre_tokenizer().pre_tokenize(part, &mut self.scratch, &mut spans)?;
            for word in spans.iter().flat_map(|span| part.as_bytes()[span.range()].chunks(MAX_WORD_BYTES)) {
                if let Some(count) = self.words.get_mut(word) {
                    *count += 1;
                } else if self.table_bytes < MAX_TABLE_BYTES {
                    self.table_bytes += word.len() + BYTES_PER_ENTRY;
                    self.words.insert(word.into(), 1);
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, vocab_size: usize) -> Value {
        let mut tokens = first_tokens();
        let mut ids: HashMap<String, u32> = tokens.iter().cloned().zip(0..).collect();
        let id_of_byte = alphabet().map(|character| ids[&character.to_string()]);
        let spell = |word: &[u8]| word.iter().map(|&byte| id_of_byte[usize::from(byte)]).collect();
        let mut words: Vec<(Vec<u32>, i64)> = self.words.into_iter().map(|(word, n)| (spell(&word), n)).collect();

        let mut pairs = Pairs::default();
        for (word, (symbols, count)) in words.iter().enumerate() {
            symbols.windows(2).for_each(|both| pairs.add((both[0], both[1]), *count, word));
        }
        let mut queue = BinaryHeap::new();
        let mut merges = Vec::new();
        while tokens.len() < vocab_size {
            queue.extend(std::mem::take(&mut pairs.grown).iter().map(|pair| (pairs.seen[pair].0, Reverse(*pair))));
            let Some((queued, Reverse(pair))) = queue.pop().filter(|entry| entry.0 > 0) else { break };
            let (count, holders) = pairs.seen.get_mut(&pair).unwrap();
            if *count != queued {
                queue.push((*count, Reverse(pair)));
                continue;
            }
            let token = format!("{}{}", tokens[pair.0 as usize], tokens[pair.1 as usize]);
            let id = *ids.entry(token).or_insert_with_key(|token| {
                tokens.push(token.clone());
                tokens.len() as u32 - 1
            });
            merges.push(pair);
            for word in std::mem::take(holders) {
                pairs.merge(word as usize, &mut words[word as usize], pair, id);
            }
            pairs.seen.get_mut(&pair).unwrap().0 = 0;
        }
        describe(&tokens, &merges)
    }
}
