//! The C interface to Hugging Face's `tokenizers`. src/text/modules/tokenizers.h declares and documents it.

mod load;
mod train;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};
use std::sync::Once;

use load::Loaded;
use tokenizers::{DecodeOptions, EncodeOptions, Result};

#[repr(C)]
struct Bytes {
    data: *const u8,
    size: usize,
}

impl Bytes {
    fn items<T>(&self) -> &[T] {
        if self.size == 0 {
            return &[];
        }
        // SAFETY: the caller passes an aligned array of T that outlives the call.
        unsafe { std::slice::from_raw_parts(self.data.cast(), self.size / size_of::<T>()) }
    }

    fn text(&self) -> Result<&str> {
        Ok(std::str::from_utf8(self.items())?)
    }
}

#[repr(C)]
struct Reply {
    context: *mut c_void,
    take: extern "C" fn(*mut c_void, Bytes),
}

impl Reply {
    fn send<T>(&self, items: &[T]) {
        (self.take)(self.context, Bytes { data: items.as_ptr().cast(), size: size_of_val(items) });
    }

    /// Replies with the work's result, or with the cause of its failure or panic.
    fn with<T>(&self, work: impl FnOnce() -> Result<Vec<T>>) -> bool {
        static QUIET: Once = Once::new();
        QUIET.call_once(|| set_hook(Box::new(|_| {})));
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Err(words.unwrap_or("the tokenizers library gave up").into())
        });
        match &outcome {
            Ok(items) => self.send(items),
            Err(cause) => self.send(cause.to_string().as_bytes()),
        }
        outcome.is_ok()
    }
}

#[repr(C)]
struct Facts {
    handle: *mut Loaded,
    vocab_size: i64,
    unknown_id: i64,
    separator_id: i64,
}

extern "C" fn open(json: Bytes, facts: &mut Facts, reply: Reply) -> bool {
    reply.with::<u8>(|| {
        let loaded = load::load(json.text()?)?;
        *facts = Facts {
            vocab_size: loaded.vocab_size,
            unknown_id: loaded.unknown_id.map_or(-1, i64::from),
            separator_id: loaded.separator_id().map_or(-1, i64::from),
            handle: Box::into_raw(Box::new(loaded)),
        };
        Ok(Vec::new())
    })
}

extern "C" fn close(_: Box<Loaded>) {}

extern "C" fn token_id(loaded: &Loaded, token: Bytes) -> i64 {
    token.text().ok().and_then(|token| loaded.tokenizer.token_to_id(token)).map_or(-1, i64::from)
}

extern "C" fn encode(loaded: &Loaded, text: Bytes, reply: Reply) -> bool {
    reply.with(|| {
        let mut ids = Vec::with_capacity(text.size / 3);
        loaded.tokenizer.encode_into(text.text()?, &EncodeOptions::no_specials(), &mut ids)?;
        Ok(ids)
    })
}

extern "C" fn decode(loaded: &Loaded, ids: Bytes, reply: Reply) -> bool {
    reply.with(|| Ok(loaded.tokenizer.decode(ids.items(), &DecodeOptions::keep_specials())?.into_bytes()))
}

extern "C" fn train(context: *mut c_void, next: extern "C" fn(*mut c_void) -> Bytes, size: i64, reply: Reply) -> bool {
    reply.with(|| {
        let mut trainer = train::Trainer::new()?;
        loop {
            let text = next(context);
            if text.size == 0 {
                return Ok(trainer.finish(size.try_into()?).to_string().into_bytes());
            }
            trainer.feed(text.text()?)?;
        }
    })
}

#[repr(C)]
struct Table {
    open: extern "C" fn(Bytes, &mut Facts, Reply) -> bool,
    close: extern "C" fn(Box<Loaded>),
    token_id: extern "C" fn(&Loaded, Bytes) -> i64,
    encode: extern "C" fn(&Loaded, Bytes, Reply) -> bool,
    decode: extern "C" fn(&Loaded, Bytes, Reply) -> bool,
    train: extern "C" fn(*mut c_void, extern "C" fn(*mut c_void) -> Bytes, i64, Reply) -> bool,
}

#[unsafe(export_name = "spikefit_tokenizers_v1")]
static TABLE: Table = Table { open, close, token_id, encode, decode, train };
