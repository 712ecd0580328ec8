#include "jobs/store/schema.h"

#include <fcntl.h>

#include "jobs/home.h"
#include "jobs/store/recovery.h"
#include "jobs/store/store.h"
#include "text/datasets/dataset.h"

namespace spikefit::jobs {
namespace {

constexpr const char* kTables = R"(
  CREATE TABLE jobs (
    serial INTEGER PRIMARY KEY, job_id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, out TEXT, record TEXT NOT NULL);
  CREATE INDEX jobs_by_state ON jobs (state);
  CREATE TABLE metrics (
    job_id TEXT NOT NULL, step INTEGER NOT NULL, train_loss REAL, validation_loss REAL, learning_rate REAL,
    gradient_norm REAL, tokens_per_second REAL, firing_rates BLOB, PRIMARY KEY (job_id, step)) WITHOUT ROWID;
  CREATE TABLE layers (
    job_id TEXT NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (job_id, position)) WITHOUT ROWID;
  CREATE TABLE models (serial INTEGER PRIMARY KEY, model_id TEXT NOT NULL UNIQUE, summary TEXT NOT NULL);
)";

// jobs/queue/entries.h explains it. `out` has a column of its own, as in `jobs`.
constexpr const char* kQueueColumns = R"((
    ticket INTEGER PRIMARY KEY, entry_id TEXT NOT NULL UNIQUE, host TEXT NOT NULL, devices TEXT NOT NULL,
    parallel INTEGER NOT NULL, sweep TEXT, varied TEXT NOT NULL, obstacle TEXT, job_id TEXT UNIQUE, device TEXT,
    out TEXT, record TEXT NOT NULL);
  CREATE INDEX queue_waiting ON queue (host, devices, ticket) WHERE job_id IS NULL;
  CREATE INDEX queue_by_sweep ON queue (sweep);
)";

constexpr off_t kJournalBytes = 128 << 10;

// Even a deletion writes to the journal first. With this space set aside, a small transaction works on a full disk.
// SQLite ignores the zeros, and no other process uses the journal while this one is in a transaction.
void reserve_journal(const Database& store) {
  const Descriptor journal(::open((store.path().native() + "-journal").c_str(), O_RDWR | O_CLOEXEC));
  if (journal) ::posix_fallocate(journal.get(), 0, kJournalBytes);
}

void upgrade_from_version_1(Database& store) {
  for (const std::string& id : store.texts("SELECT dataset_id FROM kept_datasets")) text::mark_added(home_path(), id);
  store.execute("DROP TABLE kept_datasets");
  for (const Record& record : unfinished_jobs(store)) {
    if (!record.job.damaged) save_record_copy(record);
  }
}

void bring_up_to_date(Database& store) {
  store.transaction([&] {
    // Another process may have done it meanwhile.
    const int64_t version = store.version();
    if (version >= kStoreVersion) return;
    store.execute(std::string("CREATE TABLE queue ") + kQueueColumns);
    if (version == 0) {
      store.execute(kTables);
      recover(store);
    } else {
      upgrade_from_version_1(store);
    }
    store.execute("PRAGMA user_version = " + std::to_string(kStoreVersion));
    if (store.is_on_disk()) reserve_journal(store);
  });
}

}  // namespace

void prepare_schema(Database& store) {
  const int64_t version = store.version();
  check_format_version(version, kStoreVersion, store.path());
  if (version == kStoreVersion) return;
  try {
    bring_up_to_date(store);
  } catch (const Error&) {
    // An older store can be used as it is until its home can be written. Its queue is empty, and takes no entry.
    if (version == 0) throw;
    store.execute(std::string("PRAGMA temp_store = MEMORY; CREATE TEMP TABLE queue ") + kQueueColumns);
  }
}

}  // namespace spikefit::jobs
