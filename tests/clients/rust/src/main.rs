//! Runs the requests of ../driver.go with the tikv-client crate, at its default settings.

use tikv_client::{
    CheckLevel, Config, Error, KvPair, RawClient, Transaction, TransactionClient,
    TransactionOptions, Value,
};

/// The values that a request returns, or None if the client has no such call.
type Outcome = Result<Option<Vec<Value>>, Error>;

const UNSUPPORTED: Outcome = Ok(None);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pd: Vec<String> = std::env::args().skip(1).collect();
    let raw = RawClient::new_with_config(pd.clone(), config()).await?;
    let txn = TransactionClient::new_with_config(pd, config()).await?;
    for line in std::io::stdin().lines() {
        tokio::spawn(answer(raw.clone(), txn.clone(), line?));
    }
    Ok(())
}

fn config() -> Config {
    match ["TLS_CA", "TLS_CERT", "TLS_KEY"].map(std::env::var) {
        [Ok(ca), Ok(cert), Ok(key)] => Config::default().with_security(ca, cert, key),
        _ => Config::default(),
    }
}

async fn answer(raw: RawClient, txn: TransactionClient, line: String) {
    let words: Vec<String> = line.split(' ').map(String::from).collect();
    let [id, api, verb, args @ ..] = words.as_slice() else {
        panic!("malformed request: {line}");
    };
    let outcome = match api.as_str() {
        "raw" => run_raw(&raw, verb, args).await,
        _ => run_transaction(&txn, api == "pessimistic", verb, args).await,
    };
    match outcome {
        Ok(Some(values)) => println!("{id} ok {}", String::from_utf8_lossy(&values.join(&b' '))),
        Ok(None) => println!("{id} unsupported"),
        Err(Error::UndeterminedError(cause)) => println!("{id} undetermined {cause:?}"),
        Err(error) => println!("{id} error {error:?}"),
    }
}

async fn run_raw(client: &RawClient, verb: &str, args: &[String]) -> Outcome {
    let arg = |index: usize| args[index].clone();
    let mut values = Vec::new();
    match verb {
        "get" => values.extend(client.get(arg(0)).await?),
        "batch-get" => values = values_of(client.batch_get(args.to_vec()).await?),
        "scan" => values = values_of(client.scan(arg(0)..arg(1), limit(args)).await?),
        "put" => client.put(arg(0), arg(1)).await?,
        "batch-put" => client.batch_put(pairs(args)).await?,
        "delete" => client.delete(arg(0)).await?,
        "delete-range" => client.delete_range(arg(0)..arg(1)).await?,
        "swap" => {
            let atomic = client.with_atomic_for_cas();
            let expected = Some(arg(1).into_bytes());
            let (_, swapped) = atomic.compare_and_swap(arg(0), expected, arg(2)).await?;
            values.push(swapped.to_string().into_bytes());
        }
        _ => return UNSUPPORTED,
    }
    Ok(Some(values))
}

async fn run_transaction(
    client: &TransactionClient,
    pessimistic: bool,
    verb: &str,
    args: &[String],
) -> Outcome {
    let options = if pessimistic {
        TransactionOptions::new_pessimistic()
    } else {
        TransactionOptions::new_optimistic()
    };
    // By default the crate panics when a transaction that failed is dropped.
    let options = options.drop_check(CheckLevel::None);
    let mut txn = client.begin_with_options(options).await?;
    let values = run_statement(&mut txn, verb, args).await?;
    txn.commit().await?;
    Ok(values)
}

async fn run_statement(txn: &mut Transaction, verb: &str, args: &[String]) -> Outcome {
    let arg = |index: usize| args[index].clone();
    let mut values = Vec::new();
    match verb {
        "get" => values.extend(txn.get(arg(0)).await?),
        "batch-get" => values = values_of(txn.batch_get(args.to_vec()).await?),
        "scan" => values = values_of(txn.scan(arg(0)..arg(1), limit(args)).await?),
        "put" | "batch-put" => {
            for (key, value) in pairs(args) {
                txn.put(key, value).await?;
            }
        }
        "delete" => txn.delete(arg(0)).await?,
        _ => return UNSUPPORTED,
    }
    Ok(Some(values))
}

fn limit(args: &[String]) -> u32 {
    args[2].parse().expect("a scan's limit is a number")
}

fn pairs(args: &[String]) -> Vec<(String, String)> {
    args.chunks(2)
        .map(|pair| (pair[0].clone(), pair[1].clone()))
        .collect()
}

fn values_of(pairs: impl IntoIterator<Item = KvPair>) -> Vec<Value> {
    pairs.into_iter().map(KvPair::into_value).collect()
}
