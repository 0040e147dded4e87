import static org.junit.Assert.assertEquals;
import static org.junit.Assume.assumeFalse;

import java.nio.file.Path;
import java.util.List;
import org.junit.Test;
import org.preheat.Model;
import org.preheat.PreheatException.Status;

public class CpuFeaturesTest {
  /** The choice holds for a whole process, so the test makes it in another one. */
  public static void main(String[] names) {
    ModelTest.assertFails(Status.INVALID_ARGUMENT, "warp", () -> Model.disableCpuFeatures("warp"));
    Model.disableCpuFeatures(names);
    System.out.print(Model.cpuFeatures());
  }

  @Test
  public void canBeDisabledBeforeTheFirstModel() throws Exception {
    List<String> features = Model.cpuFeatures();
    assumeFalse(features.isEmpty());
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String libraries = "-Djava.library.path=" + System.getProperty("java.library.path");
    ProcessBuilder command =
        new ProcessBuilder(java, libraries, "-cp", System.getProperty("java.class.path"), getClass().getName());
    command.command().addAll(features);
    Process child = command.redirectErrorStream(true).start();
    assertEquals("[]", new String(child.getInputStream().readAllBytes()));
    assertEquals(0, child.waitFor());
  }
}
