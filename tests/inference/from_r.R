# Writes from_r.json: the values of car, emmeans, clubSandwich, sandwich and robustbase.
for (p in c("car", "emmeans", "clubSandwich", "sandwich", "robustbase"))
  suppressMessages(library(p, character.only = TRUE))
options(contrasts = c("contr.treatment", "contr.poly"))
d <- read.csv("unbalanced.csv", stringsAsFactors = TRUE)
gappy <- d[!(d$a == "low" & d$b == "q"), ]
f <- y ~ a * b + a * x + log(z) + flag
sums <- list(a = contr.sum, b = contr.sum)
tests <- function(table) {
  table <- table[!rownames(table) %in% c("(Intercept)", "Residuals"), ]
  list(terms = rownames(table), df = table$Df, sum_squares = table$`Sum Sq`,
       f_statistic = table[[grep("^F", names(table))]], p_values = table$`Pr(>F)`)
}
marginal <- function(m, spec, ...) {
  found <- emmeans(m, spec, ...)
  means <- summary(found); pairs <- summary(pairs(found), infer = TRUE)
  list(mean = means$emmean, stderr = means$SE, lower = means$lower.CL, estimate = pairs$estimate,
       of_pairs = pairs$SE, p_values = pairs$p.value, upper = pairs$upper.CL)
}
cases <- list()
for (name in c("plain", "weighted")) {
  d$u <- if (name == "weighted") d$w else 1
  fit <- function(f, data = d, ...)
    do.call(lm, list(f, data, weights = if (name == "weighted") data$w, ...))
  m <- fit(f); summed <- fit(f, contrasts = sums); holed <- fit(f, gappy)
  small <- fit(y ~ a * x + log(z)); small_summed <- fit(y ~ a * x + log(z), contrasts = sums[1])
  errors <- function(m) list(
    hc3 = vcovHC(m, "HC3"), hac = NeweyWest(m, 4, prewhite = FALSE, adjust = TRUE),
    automatic = NeweyWest(m, prewhite = FALSE, adjust = TRUE),
    cr1 = vcovCR(m, d$firm, "CR1S"), cr2 = vcovCR(m, d$firm, "CR2"), cr3 = vcovCR(m, d$firm, "CR3"))
  V <- errors(small); plain <- lapply(V, function(v) as.matrix(v))
  L <- rbind(c(0, 1, -1, 0, 0, 0, 0), c(0, 0, 0, 2, 0, 1, 0)); rhs <- c(0, 1)
  stated <- function(v) unlist(linearHypothesis(small, L, rhs, vcov. = v)[2, c("F", "Pr(>F)")])
  fixed <- fit(y ~ x + z + factor(firm))
  set.seed(1); resistant <- lmrob(spoiled ~ a * x + z, d, weights = u, rel.tol = 1e-11)
  cases[[name]] <- list(
    anova = list(tests(anova(m)), tests(Anova(m)), tests(Anova(summed, type = 3))),
    gappy = list(tests(anova(holed)), tests(suppressMessages(Anova(holed)))),
    lack_of_fit = unlist(anova(fit(y ~ dose + a), fit(y ~ factor(dose) * a))[2, c("F", "Pr(>F)")]),
    cov = plain,
    type_2 = lapply(plain[1:2], function(v) tests(suppressMessages(Anova(small, vcov. = v)))),
    type_3 = lapply(errors(small_summed)[-3], function(v)
      tests(suppressMessages(Anova(small_summed, type = 3, vcov. = as.matrix(v))))),
    hypothesis = c(list(usual = stated(NULL)), lapply(plain, stated)),
    satterthwaite = coef_test(small, V$cr2)[c("df_Satt", "p_Satt")],
    hotelling = Wald_test(small, L, V$cr2, test = "HTZ")[c("df_denom", "p_val")],
    fixed = coef_test(fixed, vcovCR(fixed, d$firm, "CR2"))[2:3, c("SE", "df_Satt")],
    means = list(a = marginal(m, ~a), by = marginal(m, ~ b | a), gappy = marginal(holed, ~b),
      gappy_by = marginal(holed, ~ b | a), at = marginal(m, ~a, at = list(x = 2)),
      hc3 = marginal(small, ~a, vcov. = V$hc3)),
    resistant = list(coef = coef(resistant), stderr = sqrt(diag(vcov(resistant))),
      scale = resistant$scale, weights = resistant$rweights))
}
writeLines(jsonlite::toJSON(cases, digits = I(13), dataframe = "columns", na = "null", null = "null"), "from_r.json")
