import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.tikv.common.BytePairWrapper;
import org.tikv.common.ByteWrapper;
import org.tikv.common.TiConfiguration;
import org.tikv.common.TiSession;
import org.tikv.common.exception.RawCASConflictException;
import org.tikv.common.util.BackOffer;
import org.tikv.common.util.ConcreteBackOffer;
import org.tikv.kvproto.Kvrpcpb.KvPair;
import org.tikv.raw.RawKVClient;
import org.tikv.shade.com.google.protobuf.ByteString;
import org.tikv.txn.KVClient;
import org.tikv.txn.TwoPhaseCommitter;

/** Runs the requests of ../driver.go with tikv-client-java, at its default timeouts. */
public final class Driver {
  /** The client leaves the retry budget of a transaction's steps to its caller. */
  private static final int TXN_BUDGET_MS = 20_000;

  private static final class NoSuchCall extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private final RawKVClient raw;
  private final RawKVClient atomicRaw;
  private final TiSession txnSession;
  private final KVClient snapshots;

  private Driver(String pd) {
    raw = connect(TiConfiguration.createRawDefault(pd)).createRawClient();
    // Compare-and-set is off by default, so it gets a session of its own.
    TiConfiguration atomicConfiguration = TiConfiguration.createRawDefault(pd);
    atomicConfiguration.setEnableAtomicForCAS(true);
    atomicRaw = connect(atomicConfiguration).createRawClient();
    txnSession = connect(TiConfiguration.createDefault(pd));
    snapshots = txnSession.createKVClient();
  }

  private static TiSession connect(TiConfiguration configuration) {
    if (System.getenv("TLS_CA") != null) {
      configuration.setTlsEnable(true);
      configuration.setTrustCertCollectionFile(System.getenv("TLS_CA"));
      configuration.setKeyCertChainFile(System.getenv("TLS_CERT"));
      configuration.setKeyFile(System.getenv("TLS_KEY"));
    }
    return TiSession.create(configuration);
  }

  public static void main(String[] pd) throws IOException {
    Driver driver = new Driver(String.join(",", pd));
    ExecutorService callers = Executors.newCachedThreadPool();
    new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))
        .lines()
        .forEach(line -> callers.execute(() -> driver.answer(line.split(" "))));
    System.exit(0);
  }

  private void answer(String[] words) {
    // The client sorts a batch's keys in place.
    List<ByteString> args =
        new ArrayList<>(Arrays.stream(words).skip(3).map(ByteString::copyFromUtf8).toList());
    String reply;
    try {
      List<ByteString> values =
          switch (words[1]) {
            case "raw" -> runRaw(words[2], args);
            case "txn" -> runTransaction(words[2], args);
            default -> throw new NoSuchCall();
          };
      reply = "ok " + String.join(" ", values.stream().map(ByteString::toStringUtf8).toList());
    } catch (NoSuchCall unsupported) {
      reply = "unsupported";
    } catch (Exception error) {
      reply = "error " + (error + ", caused by " + error.getCause()).replace('\n', ' ');
    }
    System.out.println(words[0] + " " + reply);
  }

  private List<ByteString> runRaw(String verb, List<ByteString> args) {
    switch (verb) {
      case "put" -> raw.put(args.get(0), args.get(1));
      case "batch-put" -> raw.batchPut(pairs(args));
      case "delete" -> raw.delete(args.get(0));
      case "delete-range" -> raw.deleteRange(args.get(0), args.get(1));
      default -> {
        return queryRaw(verb, args);
      }
    }
    return List.of();
  }

  private List<ByteString> queryRaw(String verb, List<ByteString> args) {
    return switch (verb) {
      case "get" -> raw.get(args.get(0)).stream().toList();
      case "batch-get" -> valuesOf(raw.batchGet(args));
      case "scan" -> valuesOf(raw.scan(args.get(0), args.get(1), limit(args)));
      case "swap" -> List.of(ByteString.copyFromUtf8(String.valueOf(swap(args))));
      default -> throw new NoSuchCall();
    };
  }

  private boolean swap(List<ByteString> args) {
    try {
      atomicRaw.compareAndSet(args.get(0), Optional.of(args.get(1)), args.get(2));
      return true;
    } catch (RawCASConflictException conflict) {
      return false;
    }
  }

  private List<ByteString> runTransaction(String verb, List<ByteString> args) throws Exception {
    return switch (verb) {
      case "get" -> {
        ByteString value = snapshots.get(args.get(0), now());
        yield value.isEmpty() ? List.of() : List.of(value);
      }
      case "batch-get" -> valuesOf(snapshots.batchGet(budget(), args, now()));
      case "scan" -> valuesOf(snapshots.scan(args.get(0), args.get(1), now()));
      case "put", "batch-put" -> commit(pairs(args));
      // The committer takes an empty value for a deletion.
      case "delete" -> commit(Map.of(args.get(0), ByteString.EMPTY));
      default -> throw new NoSuchCall();
    };
  }

  private List<ByteString> commit(Map<ByteString, ByteString> writes) throws Exception {
    List<BytePairWrapper> secondaries = new ArrayList<>();
    writes.forEach(
        (k, v) -> secondaries.add(new BytePairWrapper(k.toByteArray(), v.toByteArray())));
    BytePairWrapper primary = secondaries.remove(0);
    TwoPhaseCommitter committer = new TwoPhaseCommitter(txnSession, now());
    try {
      committer.prewritePrimaryKey(budget(), primary.getKey(), primary.getValue());
      committer.prewriteSecondaryKeys(primary.getKey(), secondaries.iterator(), TXN_BUDGET_MS);
      long commitTs = now();
      committer.commitPrimaryKey(budget(), primary.getKey(), commitTs);
      committer.commitSecondaryKeys(
          secondaries.stream().map(pair -> new ByteWrapper(pair.getKey())).iterator(),
          commitTs,
          TXN_BUDGET_MS);
    } finally {
      committer.close();
    }
    return List.of();
  }

  private long now() {
    return txnSession.getTimestamp().getVersion();
  }

  private static BackOffer budget() {
    return ConcreteBackOffer.newCustomBackOff(TXN_BUDGET_MS);
  }

  private static int limit(List<ByteString> args) {
    return Integer.parseInt(args.get(2).toStringUtf8());
  }

  private static Map<ByteString, ByteString> pairs(List<ByteString> args) {
    Map<ByteString, ByteString> pairs = new LinkedHashMap<>();
    for (int i = 0; i < args.size(); i += 2) {
      pairs.put(args.get(i), args.get(i + 1));
    }
    return pairs;
  }

  private static List<ByteString> valuesOf(List<KvPair> pairs) {
    return pairs.stream().map(KvPair::getValue).toList();
  }
}
