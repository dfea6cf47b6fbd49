# Writes from_r.json. From this folder: REGX_REFERENCE_DATA=... Rscript from_r.R
suppressMessages({library(car); library(lmtest); library(nortest); library(sandwich)})

# File, formula and the column of weights. The formula is read by both R and regx.
models <- list(
  hospital = list("", "y ~ x1 + x2 + x3 + x4 + x5"),
  gala = list("textbook/gala.csv", "Species ~ Elevation + Adjacent"),
  gala_weighted = list("textbook/gala.csv", "Species ~ Elevation + Adjacent", "Nearest"),
  senic = list("textbook/senic.csv", "InfctRsk ~ Stay + Age + Xray"),
  duncan = list("real/duncan.csv", "prestige ~ type + income + education"),
  prestige = list("real/prestige.csv", "prestige ~ education + type * income"),
  airquality = list("real/airquality.csv", "Ozone ~ Wind + Temp"),
  hitters = list("real/hitters.csv", "Salary ~ AtBat + Hits + CRuns + CRBI + Division"),
  diabetes = list("real/diabetes.csv", "Y ~ BMI + BP + S1 + S2 + S5"),
  uscrime_origin = list("real/uscrime.csv", "y ~ 0 + Ed + Po1 + Po2"),
  fish = list("real/qsar_fish_toxicity.csv", "LC50 ~ CIC0 + GATS1i + MLOGP")
)

values <- function(file, formula, weights = NULL) {
  path <- file.path(Sys.getenv("REGX_REFERENCE_DATA"), file)
  if (file == "") path <- "../../regx/examples/hospital.csv"
  data <- read.csv(path, na.strings = c("NA", ""))
  data$w <- if (is.null(weights)) 1 else data[[weights]]
  m <- if (is.null(weights)) lm(as.formula(formula), data) else lm(as.formula(formula), data, weights = w)
  X <- model.matrix(m); y <- model.response(model.frame(m)); f <- fitted(m)
  w <- if (is.null(weights)) rep(1, nrow(X)) else data$w
  Z <- X[, colnames(X) != "(Intercept)"]
  # lmtest has no precision weights, so it gets the rows scaled by their roots.
  scaled <- lm(I(sqrt(w) * y) ~ 0 + I(sqrt(w) * X))
  pair <- function(test) unname(c(test$statistic, test$p.value))
  curve <- anova(lm(y ~ 0 + X, weights = w), lm(y ~ 0 + X + I(f^2) + I(f^3), weights = w))
  worst <- outlierTest(m, cutoff = Inf, n.max = 1)
  factors <- suppressWarnings(vif(m))
  singular <- svd(scale(sqrt(w) * X, FALSE, sqrt(colSums(w * X^2))))$d
  kinds <- c(hc0 = "HC0", hc1 = "HC1", hc2 = "HC2", hc3 = "HC3")
  list(
    file = file, formula = formula, weights = weights,
    constant_variance = pair(if (is.null(weights) && ncol(Z) < ncol(X)) bptest(m) else bptest(scaled, ~Z)),
    normality = pair(ad.test(rstandard(m))),
    linearity = if (is.null(weights)) pair(resettest(m)) else c(curve$F[2], curve$`Pr(>F)`[2]),
    # Pan's algorithm has three or four digits at its default of 15 iterations.
    independence = pair(dwtest(scaled, alternative = "two.sided", iterations = 2000)),
    outliers = unname(c(worst$rstudent, min(worst$bonf.p, 1, na.rm = TRUE))),
    vif = unname(if (is.matrix(factors)) factors[, 1] else factors),
    correlation = unname(cov.wt(Z, w, cor = TRUE)$cor[1, ]),
    condition_indices = singular[1] / singular,
    stderr = lapply(kinds, function(kind) unname(sqrt(diag(vcovHC(m, kind))))),
    p_values = unname(coeftest(m, vcovHC(m, "HC3"))[, 4])
  )
}

packages <- c("car", "lmtest", "nortest", "sandwich")
versions <- paste(packages, sapply(packages, function(p) format(packageVersion(p))), collapse = ", ")
entries <- c(
  list(origin = paste0("from_r.R, with R ", getRversion(), ", ", versions)),
  lapply(models, function(model) do.call(values, model))
)
lines <- sapply(entries, jsonlite::toJSON, digits = I(13), auto_unbox = TRUE, null = "null")
writeLines(c("{", paste0('"', names(entries), '": ', lines, collapse = ",\n"), "}"), "from_r.json")
